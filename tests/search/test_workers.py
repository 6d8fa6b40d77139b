from hybridopt import speaking
from hybridopt.i18n import tr
from hybridopt.search.workers import Workers


def test_tasks_keep_their_order_and_speak_as_their_caller_does():
    with Workers(2) as workers, speaking("en", lambda name, value: f"--{name} {value}"):
        said = workers.map(lambda number: str(tr(t"@seed={number}")), range(20))
    assert said == [f"--seed {number}" for number in range(20)]
