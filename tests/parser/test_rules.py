import pytest

from clew.events.catalogue import validate
from clew.ingest.parser import parse
from clew.ingest.parser.dispatch import RULES

by_sample = pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.sample[:40])


def numbers(drafts):
    return {(kind, key, value) for kind, _, data in drafts for key, value in data.items() if type(value) is int}


@by_sample
def test_each_sample_reaches_its_rule_and_gives_valid_events(rule):
    drafts = rule.build(*rule.pattern.match(rule.sample).groups())
    assert drafts is not None
    validate(drafts)
    for logger in rule.loggers:
        assert parse("INFO", logger, rule.sample) == drafts


@by_sample
def test_a_cut_or_damaged_sample_gives_valid_events_and_no_other_figure(rule):
    whole = numbers(parse("INFO", rule.loggers[0], rule.sample))
    last_word = len(rule.sample.rstrip("-0123456789"))  # Nothing shows that a figure at the very end was cut.
    for at in range(last_word):
        for damaged in (rule.sample[:at], rule.sample[:at] + "\ufffd" + rule.sample[at:]):
            drafts = parse("INFO", rule.loggers[0], damaged) or ()
            validate(drafts)
            assert numbers(drafts) <= whole, damaged


@by_sample
def test_blank_lines_and_a_prompt_below_change_no_name_or_figure(rule):
    def short_values(message):
        drafts = parse("INFO", rule.loggers[0], message)
        free_text = {"diagnostics", "reason", "report", "message", "stack"}
        return [
            (kind, subject, {k: v for k, v in data.items() if k not in free_text}) for kind, subject, data in drafts
        ]

    assert short_values(f"{rule.sample}\n\n[ana@rm logs]$") == short_values(rule.sample)


@by_sample
def test_spaces_for_tabs_change_nothing(rule):
    logger = rule.loggers[0]
    assert parse("INFO", logger, rule.sample.replace("\t", "    ")) == parse("INFO", logger, rule.sample)
