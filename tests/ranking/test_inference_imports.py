import subprocess
import sys

from tests.model.test_learned_format import FORMAT_1

QUERIES = """
import sys, suchlike
model = suchlike.load(sys.argv[1])
assert model.similar(0, 5, explain=True) and model.similar({"tags": ["theme2"]})
assert model.recommend(0, explain=True)
print(*sys.modules)
"""


def test_a_stored_blend_and_second_stage_score_without_the_libraries_that_train():
    line = [sys.executable, "-c", QUERIES, FORMAT_1]
    modules = set(subprocess.check_output(line, text=True).split())
    assert {"suchlike.recommenders.blend", "suchlike.recommenders.user_ranker"} <= modules
    assert not modules & {"sklearn", "lightgbm", "scipy.special"}
