import json
from typing import Literal

import numpy as np
import pytest
from pydantic import field_validator, model_validator

from hybridopt import InputError, Settings, get_model, get_optimizer, setting, tr
from hybridopt.options import RunOptions
from hybridopt.registry import KINDS, installed, plugin_class
from hybridopt.settings import SettingInfo, describe_settings, format_value, settings_of


class Swarm(Settings):
    size: int | None = setting(default=None, ge=2, le=1000, description="How many.")
    rate: float = setting(default=0.5, gt=0, lt=1, description="How fast.")
    greedy: bool = setting(default=False, description="Whether to keep only gains.")
    edge: Literal["clip", "reflect"] = setting(default="clip", description="At the bounds.")

    @model_validator(mode="after")
    def _greedy_needs_clip(self):
        if self.greedy and self.edge != "clip":
            raise ValueError("greedy needs edge=clip")
        return self


def test_values_may_be_text_or_numpy_numbers():
    assert Swarm(size="12", rate="1e-2", greedy="true") == Swarm(size=12, rate=0.01, greedy=True)
    assert Swarm(size=np.int64(12), rate=np.float32(0.25)) == Swarm(size=12, rate=0.25)
    assert Swarm(size="auto").size is None


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"rat": 1}, "Unknown Swarm setting 'rat'. Did you mean 'rate'? Valid: size, rate, greedy, edge."),
        ({"size": 1}, "size cannot be 1: it should be greater than or equal to 2."),
        ({"size": 2.5}, "size cannot be 2.5: it should be a whole number."),
        ({"rate": "auto"}, "rate cannot be 'auto': it should be a number."),
        ({"rate": "nan"}, "rate cannot be 'nan': it should be a finite number."),
        ({"greedy": "maybe"}, "greedy cannot be 'maybe': it should be true or false."),
        ({"edge": "wrap"}, "edge cannot be 'wrap': it should be one of 'clip', 'reflect'."),
        ({"greedy": True, "edge": "reflect"}, "greedy needs edge=clip."),
    ],
)
def test_a_wrong_value_gets_one_plain_message(values, message):
    with pytest.raises(InputError) as refusal:
        Swarm(**values)
    assert str(refusal.value).startswith(message) and "\n" not in str(refusal.value)


def message_of(build, **values):
    with pytest.raises(InputError) as refusal:
        build(**values)
    return refusal.value.message


def test_an_option_is_named_as_one_and_a_plugins_setting_plainly():
    assert message_of(RunOptions, test_size=2).options == ["test_size"]
    message = message_of(lambda: get_model("wnn", hidden="3,4"))
    assert message == "hidden cannot be '3,4': it should have 1 or fewer values."
    assert message.arguments["setting"] == "hidden" and not message.options


@pytest.mark.parametrize("reason", [tr("it should suit @seed."), tr("it should suit @seed")])
def test_a_validators_message_is_kept(reason):
    class Picky(Settings):
        size: int = 0

        @field_validator("size")
        @classmethod
        def _refuse(cls, value):
            raise ValueError(reason)

    message = message_of(Picky, size=1)
    assert message == "size cannot be 1: it should suit `seed=`." and message.options == ["seed"]


def test_help_is_translated_by_the_package_that_declared_the_setting():
    domains = {info.name: info.help.domain for info in describe_settings(type(get_optimizer("idbo")))}
    assert (domains["light"], domains["chebyshev"]) == ("hybridopt_dbo", "hybridopt_idbo")


def test_replace_gives_a_checked_copy_that_remembers_what_was_stated():
    first = Swarm(rate=0.5)
    assert first.replace(size="4").given() == {"size": 4, "rate": 0.5}
    assert first.given() == settings_of(first, given_only=True) == {"rate": 0.5}
    with pytest.raises(InputError, match="rate cannot be 2"):
        first.replace(rate=2)
    with pytest.raises(ValueError, match="frozen"):
        first.rate = 0.1


def test_a_declaration_describes_itself():
    assert describe_settings(Swarm) == [
        SettingInfo("size", "integer", None, "How many.", (), 2, 1000, ">= 2, <= 1,000"),
        SettingInfo("rate", "number", 0.5, "How fast.", (), 0, 1, "> 0, < 1"),
        SettingInfo("greedy", "boolean", False, "Whether to keep only gains.", (), None, None, ""),
        SettingInfo(
            "edge", "string", "clip", "At the bounds.", ("clip", "reflect"), None, None, "clip, reflect"
        ),
    ]


def test_a_plain_object_has_no_settings():
    assert describe_settings(object) == [] and settings_of(object()) == {}


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, p.name) for kind in KINDS for p in installed().plugins(kind)]
)
def test_every_default_has_help_and_survives_being_typed_or_stored(kind, name):
    declaring = plugin_class(kind, name)
    described, defaults = describe_settings(declaring), settings_of(declaring())
    assert all(info.help for info in described)
    shown = {info.name: format_value(info.default) for info in described}
    assert {name: format_value(value) for name, value in declaring(**shown)} == shown
    assert settings_of(declaring(**json.loads(json.dumps(defaults)))) == defaults
