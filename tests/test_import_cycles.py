from graphlib import TopologicalSorter

import grimp


def test_no_files_import_each_other():
    graph = grimp.build_graph("suchlike", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len([*TopologicalSorter(imports).static_order()]) == len(imports) > 100
