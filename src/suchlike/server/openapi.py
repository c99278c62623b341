"""The OpenAPI document, drawn from the routes and their types."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import msgspec

from suchlike.server import schemas

if TYPE_CHECKING:
    from suchlike.server.route import Route

_FAULTS = {
    400: "A parameter is unknown, missing or bad, or this model cannot answer such a query.",
    401: "The token is missing or wrong.",
    404: "The model has no such item or user.",
    413: f"The body is over {schemas.MAX_BODY_BYTES:,} bytes.",
    429: "Too many slow queries are waiting. Retry-After says when to try again.",
    503: "The server's own rules cannot be read.",
}
_REFERENCE = "#/components/schemas/{name}"


def document(routes: Mapping[str, Mapping[str, "Route"]]) -> dict[str, Any]:
    listed = [
        (path, method, route)
        for path, methods in routes.items()
        for method, route in methods.items()
        if route.summary
    ]
    types = [schemas.Fault, *(each for *_, route in listed for each in (route.takes, route.gives))]
    made, components = msgspec.json.schema_components(types, ref_template=_REFERENCE)
    schema_of = dict(zip(types, made, strict=True))
    for component in components.values():
        if "route" in component.get("required", ()):  # only a batch needs it
            component["required"].remove("route")
    components["Batch"]["properties"]["queries"]["items"]["required"] = ["route"]

    fault = {"application/json": {"schema": schema_of[schemas.Fault]}}
    paths: dict[str, dict[str, Any]] = {}
    for path, method, route in listed:
        content = {route.media_type: {"schema": schema_of[route.gives]} if route.gives else {}}
        operation: dict[str, Any] = {
            "operationId": "_".join([method.lower(), *path.removeprefix("/v1").split("/")[1:]]),
            "summary": route.summary,
            "security": [] if route.is_open else [{"token": []}, {}],
            "responses": {
                "200": {"description": "The answer.", "content": content},
                "414": {"description": "The URL is over 64 KB."},
                "431": {"description": "The URL and the headers are far longer still."},
            }
            | {str(code): {"description": why, "content": fault} for code, why in _FAULTS.items()},
        }
        if method == "POST":
            body = {"application/json": {"schema": schema_of[route.takes]}}
            operation["requestBody"] = {"required": True, "content": body}
        else:
            operation["parameters"] = _parameters(components[route.takes.__name__])
        paths.setdefault(path, {})[method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "suchlike", "version": version("suchlike")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _parameters(query: dict[str, Any]) -> list[dict[str, Any]]:
    """Of the forms that a field takes in JSON, the first is the one for a query string."""
    return [
        {
            "name": name,
            "in": "query",
            "required": name in query["required"],
            "description": schema.get("description", ""),
            "schema": schema.get("anyOf", [schema])[0],
        }
        for name, schema in query["properties"].items()
        if name != "route"
    ]
