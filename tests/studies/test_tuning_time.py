import matplotlib.pyplot as plt
import pytest

from perfkit import PerfkitError, plots, study_tuning_time
from tests.tuning.made_up_logs import compile_log, migraphx_record, tuning_record


def title(ax):
    text = ax.figure.get_suptitle()
    plt.close(ax.figure)
    return " ".join(text.split())


def test_the_default_study_sets_published_modelled_and_measured_side_by_side():
    study = study_tuning_time(batches="8,16", bundles=10)
    assert "9× as long as before" in study.summary.answer[0]
    assert not study.summary.finding
    assert set(study.tables["fit_lines"]["basis"]) == {"published", "modelled", "measured"}
    assert title(plots.tuning_phases(study.tables["estimate"])).startswith(
        "At batch 16 and bundle 10"
    )
    assert "as long as bundle 1" in title(plots.tuning_fit(study.tables["fit_lines"]))


def test_a_users_log_leads_and_a_slowdown_is_a_finding(write):
    new, old = write(compile_log(), "new.log"), write(compile_log(bundle=1), "old.log")
    study = study_tuning_time(log=new, against=old, batches=1)
    assert study.summary.finding
    assert "more launches" in study.summary.answer[1]
    assert title(plots.compile_breakdown(study.tables["log"])).startswith(
        "The largest part is gpu::compile_ops"
    )


def test_a_tuning_record_shows_strategies_inputs_and_held_out_error(write):
    tables = study_tuning_time(runs=write(tuning_record()), batches=1, generate_gb_s=2).tables
    costs = tables["strategies"].set_index("strategy")
    assert costs.loc["bundle-10", "gpu_s"] == pytest.approx(201 * 0.17)
    assert "680 ms with the fastest" in title(plots.strategy_costs(tables["strategies"]))
    generate = tables["inputs"].loc[0, ["generate, measured (s)", "generate, modelled (s)"]]
    assert list(generate) == pytest.approx([0.008, 0.002004])
    assert list(tables["measured"]["held_out_s"]) == pytest.approx(
        list(tables["measured"]["seconds"])
    )


def test_a_migraphx_record_says_whether_the_tuning_bought_speed(write):
    study = study_tuning_time(runs=write(migraphx_record()), batches=1)
    assert set(study.tables["payoff"]["images_per_s"]) == {500}
    assert "inference" in " ".join(study.summary.answer).lower()


@pytest.mark.parametrize(
    "parameters", [{"batches": "a"}, {"against": "old.log"}, {"dims": "n"}, {"copy_gb_s": 0}]
)
def test_bad_parameters_are_refused(parameters):
    with pytest.raises(PerfkitError):
        study_tuning_time(**parameters)
