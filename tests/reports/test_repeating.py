import pytest

from hybridopt.reports.repeating import shell_line


@pytest.mark.parametrize(
    ("word", "typed"),
    [
        ("R&D.csv", '"R&D.csv"'),
        ("strength>=45", '"strength>=45"'),
        ("C:\\my runs\\", '"C:\\my runs\\\\"'),
        ("", '""'),
        ("D:\\数据\\mix-1.xlsx", "D:\\数据\\mix-1.xlsx"),
    ],
)
def test_windows_gets_quotes_around_what_its_shell_would_act_on(word, typed):
    assert shell_line(["hybridopt", word], windows=True) == f"hybridopt {typed}"
