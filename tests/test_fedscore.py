"""AutoScore's own results, the published faults, and what a site lets out."""

import json
import pickle
import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from ehr_nb import InputError
from ehr_nb.fedscore import FedScore, ScoreCard, Study
from ehr_nb.fedscore.estimator import deal
from ehr_nb.fedscore.examples import trial
from ehr_nb.fedscore.federation import in_process
from ehr_nb.fedscore.inputs import score_inputs
from ehr_nb.fedscore.messages import unpack
from ehr_nb.fedscore.plans import make_plan
from ehr_nb.fedscore.points import shifted
from ehr_nb.fedscore.protocol import Server
from ehr_nb.fedscore.site import Part, Site

PRESETS = ["default", "paper", "autoscore"]
VARIABLES = ["age", "consciousness", "fibrillation"]


def fit(table, **options):
    X = table.drop(columns=["hospital", "died"])
    return FedScore(**options).fit(X, table["died"], sites=table["hospital"])


def points(model):
    rows = model.score_card_.groupby("variable")
    return {name: dict(zip(own["category"], own["points"], strict=True)) for name, own in rows}


@pytest.fixture(scope="module")
def table():
    return trial(2000)


@pytest.fixture(scope="module")
def stroke(data_folder):
    file = data_folder.parent / "expected" / "autoscore" / "expected.json"
    if not file.exists():
        pytest.skip("AutoScore's results are not beside EHR_NB_DATA")
    expected = json.loads(file.read_text())
    rows = pd.read_csv(data_folder / expected["data"])
    parts = [
        rows[np.isin(rows.index % 10, expected["split"][p])]
        for p in ("train", "validation", "test")
    ]
    return expected, *parts


def test_the_autoscore_preset_equals_autoscore(stroke):
    expected, train, valid, test = stroke
    options = {name: expected[name] for name in ("variables", "quantiles", "max_score")}
    model = FedScore(preset="autoscore", **options).fit(train, train["DEAD6M"])
    assert model.cuts_ == expected["cuts"] and points(model) == expected["points"]
    assert model.card_.highest == expected["max_total"]
    assert model.points(test)[:50].tolist() == expected["first_50_test_totals"]
    assert model.points(test).sum() == expected["test_totals_sum"]
    assert model.evaluate(valid, valid["DEAD6M"]).auroc == pytest.approx(
        expected["validation_auroc"], abs=1e-8
    )
    found = model.evaluate(test, test["DEAD6M"], test["COUNTRY"]).table().iloc[-1]
    wanted = [expected["test_auroc"], *expected["test_auroc_ci95_delong"]]
    assert found[["auroc", "low", "high"]].tolist() == pytest.approx(wanted, abs=1e-8)


@pytest.mark.parametrize("by", ["country", "outcome", "chance"])
def test_newton_equals_autoscore_however_rows_are_dealt(stroke, by):
    expected, train, *_ = stroke
    sites = {
        "country": train["COUNTRY"].where(train.groupby("COUNTRY").transform("size") > 30, "rest"),
        "outcome": train["DEAD6M"],
        "chance": pd.Series(np.random.default_rng(0).integers(7, size=len(train))),
    }[by]
    plan = make_plan("autoscore", variables=expected["variables"], cuts=expected["cuts"])
    dealt = deal(Part(train, train["DEAD6M"].to_numpy(bool)), sites.to_numpy(str), "train", 5)
    server = Server(in_process(dealt), plan)
    [found] = shifted(server.variables, server.coefficients(server.variables)[None])
    cells = [(v.name, category) for v in server.variables for category in v.categories]
    assert found == pytest.approx([expected["coefficients"][v][c] for v, c in cells], abs=1e-5)
    assert list(server.card(server.variables).points) == [
        expected["points"][v][c] for v, c in cells
    ]


def test_three_variables_are_enough_on_the_stroke_trial(data_folder):
    inputs = score_inputs(
        data_folder / "stroke-trial/patients.csv.gz", ".", "DEAD6M", "COUNTRY", "HOSPNUM"
    )
    studies = [
        Study(FedScore(3, random_state=s), inputs.X, inputs.y, inputs.sites) for s in range(5)
    ]
    assert np.mean([study.evaluate(study.card).auroc for study in studies]) >= 0.775


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([FedScore(min_cell=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_sites_pass_through_cross_validation(table):
    scores = cross_val_score(
        FedScore(3),
        table[VARIABLES],
        table["died"],
        scoring="roc_auc",
        cv=3,
        params={"sites": table["hospital"]},
    )
    assert scores.min() > 0.7


# The faults of AutoScore.


def test_an_unknown_cell_costs_only_its_own_variable(table):
    model = fit(table, variables=VARIABLES)
    rows = pd.DataFrame(
        {"age": [95, None, 95], "consciousness": ["coma", "coma", "new"], "fibrillation": "yes"}
    )
    with pytest.warns(UserWarning, match="fit no category"):
        whole, no_age, new_level = model.points(rows)
    assert whole == model.card_.highest and no_age > whole / 2
    assert new_level == whole - points(model)["consciousness"]["coma"]
    assert model.unfamiliar(rows).sum(axis=1).tolist() == [0, 1, 1]


@pytest.mark.filterwarnings("ignore:A category of 'ward' has only one outcome")
@pytest.mark.parametrize("preset", PRESETS)
def test_a_category_with_no_events_does_not_take_the_score(table, preset):
    rare = table.index.isin(table.index[table["died"] == 0][:55])
    model = fit(
        table.assign(ward=np.where(rare, "day", "main")),
        preset=preset,
        variables=[*VARIABLES, "ward"],
    )
    assert 0 < points(model)["ward"]["main"] < points(model)["consciousness"]["coma"]


@pytest.mark.parametrize("strategy", ["newton", "fedavg", "fedavgm", "qfedavg"])
def test_higher_is_riskier_and_each_variable_starts_at_zero(table, strategy):
    early = {} if strategy == "newton" else dict(epochs=3, rounds=10)
    model = fit(
        table.assign(age=-table["age"]),
        preset="paper",
        strategy=strategy,
        variables=VARIABLES,
        **early,
    )
    assert all(min(own.values()) == 0 for own in points(model).values())
    assert roc_auc_score(table["died"], model.points(table.assign(age=-table["age"]))) > 0.72
    assert model.risk_table_["risk"].is_monotonic_increasing


def test_a_repeated_variable_shares_its_points(table):
    once, twice = (
        fit(table.assign(again=table["age"]), preset="autoscore", variables=[*VARIABLES, *extra])
        for extra in ([], ["again"])
    )
    assert points(twice)["age"] == points(twice)["again"]
    assert np.abs(twice.points(table.assign(again=table["age"])) - once.points(table)).max() <= 4


@pytest.mark.parametrize("kind", [bool, int, float])
def test_a_total_does_not_depend_on_its_batch(table, kind):
    table = table.assign(coma=(table["consciousness"] == "coma").astype(kind))
    model = fit(table, preset="autoscore", variables=["age", "coma"])
    comatose = (table["coma"] == 1).to_numpy()
    assert (model.points(table[comatose]) == model.points(table)[comatose]).all()
    assert model.points(table[comatose]).min() > 0


def test_names_are_only_names(table, tmp_path):
    names = {"age": "AGE", "consciousness": "AGE2", "fibrillation": "[AGE], <b>(1)"}
    odd = table.rename(columns=names).replace({"coma": "<script>x</script>", "drowsy": "a,b)"})
    model = fit(odd, variables=list(names.values()))
    assert (model.points(odd) == fit(table, variables=VARIABLES).points(table)).all()
    assert (
        ScoreCard.load(model.card_.save(tmp_path / "card.json")).totals(odd) == model.points(odd)
    ).all()
    page = BeautifulSoup(model.card_.save(tmp_path / "card.html").read_text(), "html.parser")
    assert "<script>x</script>" in page.text and "<b>(1)" in page.text and not page.select("script")


# The faults of the paper's code. Its choosing on test rows is checked in the study's notebook.


def test_q_fedavg_weighs_each_site_by_its_own_loss(table):
    model = fit(
        table, strategy="qfedavg", fairness=1, rate=1e6, rounds=3, variables=["consciousness"]
    )
    losses = [log[-2]["masked"][0, -1] for log in model.logs_.values()]  # F, as η is huge
    rates = table.groupby("hospital")["died"].mean()
    assert (
        np.argsort(losses).tolist() == np.argsort(rates.to_numpy()).tolist()
        and np.ptp(losses) > 0.02
    )


def test_cuts_survive_a_site_with_few_distinct_values(table):
    coarse = table["age"].mask(table["hospital"] == "East", 70 + 10 * np.sign(table["age"] - 70.5))
    assert len(fit(table.assign(age=coarse), variables=["age"]).cuts_["age"]) == 4


@pytest.mark.parametrize("preset", PRESETS)
def test_a_site_may_lack_a_category_or_events(table, preset):
    east = table["hospital"] == "East"
    table = table[~(east & ((table["died"] == 1) | (table["consciousness"] == "coma")))]
    assert list(points(fit(table, preset=preset, n_variables=4))["consciousness"]) == [
        "alert",
        "coma",
        "drowsy",
    ]


# What leaves a site.


@pytest.mark.parametrize("preset", PRESETS)
def test_no_message_holds_a_planted_patients_values(table, preset):
    planted = table.copy()
    planted.loc[0, ["age", "delay", "consciousness"]] = [123.0, -987.25, "Mrs Quill"]
    sent, answer = [], Site.answer
    with patch.object(Site, "answer", lambda *call: sent.append(answer(*call)) or sent[-1]):
        model = fit(planted, preset=preset, quantiles=[0, 0.001, 0.5, 0.999, 1])
        with warnings.catch_warnings(action="ignore"):
            model.parsimony(planted, planted["died"], planted["hospital"])
            model.evaluate(planted, planted["died"], planted["hospital"])

    def leaves(part):
        if isinstance(part, dict | list | np.ndarray):
            for inner in part.values() if isinstance(part, dict) else part:
                yield from leaves(inner)
        else:
            yield part

    replies = list(map(unpack, set(sent)))
    described = list(
        leaves([reply["columns"] for reply in replies if "key" not in reply and "columns" in reply])
    )
    assert not any(isinstance(leaf, float) and (leaf > 100 or leaf < 0) for leaf in described)
    assert not any(leaf == -987.25 or "Quill" in str(leaf) for leaf in leaves(replies))
    assert all(reply["counts"].min() >= 5 for reply in replies if "counts" in reply)
    terms = np.concatenate([reply["term"].ravel() for reply in replies if "term" in reply])
    assert abs((terms / 2**64).mean() - 0.5) < 0.05 and len(np.unique(terms)) == len(terms)
    assert "Quill" not in str(model.card_) + str(model.logs_)


def test_a_sites_log_has_every_reply(table):
    sites = deal(
        Part(table[VARIABLES], table["died"].to_numpy(bool)),
        table["hospital"].to_numpy(),
        "train",
        5,
    )
    with patch.object(sites["East"], "answer", wraps=sites["East"].answer) as answer:
        Server(in_process(sites), make_plan()).cards(2)
    lines = list(map(json.loads, sites["East"].log_lines()))
    assert [line["request"] for line in lines] == [
        unpack(c.args[0])["ask"] for c in answer.call_args_list
    ]


def test_a_pickle_holds_no_sites_own_counts(table):
    model = fit(table)
    assert "masked" in str(model.logs_) and b"masked" not in pickle.dumps(model)


# Tables as people save them.


@pytest.mark.parametrize("words", [("no", "Yes"), ("alive", "Dead"), ("Survived", "Died")])
def test_the_event_need_not_sort_last(table, words):
    table = table.assign(y=table["died"].map(dict(enumerate(words))))
    model = FedScore(variables=VARIABLES).fit(table, table["y"])
    assert points(model)["consciousness"]["coma"] > 0 and list(model.classes_) == sorted(words)
    assert get_scorer("roc_auc")(model, table, table["y"]) > 0.7


def test_narrow_floats_and_flags_score_as_written(table):
    table = table.assign(
        ph=(7.38 - (table["age"] - 70) / 200).round(2), coma=(table["consciousness"] == "coma") * 1
    )
    model = fit(table, variables=["ph", "coma"])
    assert (
        model.points(table.astype({"ph": "float32", "coma": bool})) == model.points(table)
    ).all()


def test_a_variable_that_follows_the_site_does_not_stop_the_fit(table):
    rng = np.random.default_rng(0)
    exposed = rng.random(len(table)) < np.where(table["hospital"] == "North", 0.9, 0.1)
    risk = np.where(table["hospital"] == "North", 0.05, 0.4) * (1 + 0.6 * exposed)
    table = table.assign(exposed=exposed, died=rng.random(len(table)) < risk)
    with pytest.warns(UserWarning, match="risk table is flat"):
        model = fit(table, variables=["exposed"])
    assert points(model)["exposed"] == {"False": 0, "True": 100}


def test_sites_too_small_for_quantiles_say_so(table):
    with pytest.warns(UserWarning, match="quantiles of age, delay"):
        fit(table[:300].assign(hospital=np.arange(300) // 10))


@pytest.mark.parametrize(
    "words", [("no", "yes"), ("FALSE", "True"), (False, True), ("0", "1.0"), ("N", "y")]
)
def test_outcomes_in_any_spelling(table, words):
    model = fit(table.assign(died=table["died"].map(dict(enumerate(words)))))
    assert points(model) == points(fit(table)) and tuple(model.classes_) == words


def test_a_spreadsheets_file_gives_the_same_card(table, tmp_path):
    west = table["hospital"] == "West"
    untidy = table.assign(
        consciousness=table["consciousness"].mask(west, table["consciousness"].str.upper() + " "),
        fibrillation=table["fibrillation"].fillna("N/A"),
        died=table["died"].map({0: "No", 1: "Yes"}).mask(west, table["died"]),
    )
    untidy.to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    inputs = score_inputs(tmp_path / "t.csv", tmp_path, "Died", "HOSPITAL")
    assert points(FedScore().fit(inputs.X, inputs.y, inputs.sites)) == points(fit(table))


def test_mistakes_name_the_column_and_site(table):
    west = table["hospital"] == "West"
    one = table.index == table.index[west][0]
    for broken, options, cause in [
        (
            table.assign(died=table["died"].mask(one)),
            {},
            "Site 'West' has empty cells in the outcome 'died'",
        ),
        (
            table.assign(age=table["age"].astype(object).mask(one, "see Dr Quill")),
            {},
            "Site 'West'.*'age'",
        ),
        (
            table.assign(sex=table["sex"].mask(west, table["sex"].map({"F": "woman", "M": "man"}))),
            {},
            "'sex'.*'West'",
        ),
        (table.assign(hospital=table["hospital"].mask(one, "Hut")), {}, "Site 'Hut' declines"),
        (table.assign(seen=pd.Timestamp("2020")), {}, "dates.*'seen'"),
        (table.assign(died=0), {}, "one class"),
        (table.assign(died=table["died"].astype(str).mask(one, "ja")), {}, "Site 'West'.*'died'"),
        (table.assign(seen="2020-01-02"), {}, "dates.*'seen'"),
        (table, dict(variables=["weight"]), "no column 'weight'"),
        (table, dict(cuts={"agee": [65]}), "Did you mean 'age'"),
        (
            table.assign(ward=(table.index % 10).map("w{}".format)),
            dict(preset="autoscore"),
            "ten or more",
        ),
    ]:
        with pytest.raises(InputError, match=cause) as caught:
            fit(broken, **options)
        assert "Quill" not in str(caught.value)


def visits(people, rows, seed=0):
    """Simulated people at three sites, each with several rows."""
    rng, table = np.random.default_rng(seed), trial(people, seed)
    letters = list("abcdefghiklmnoprstu")
    table["a"] = [
        " ".join("".join(rng.choice(letters, 6)).title() for _ in "12") for _ in table.index
    ]
    table["b"] = [f"R-{n}" for n in rng.integers(10**4, 10**5, people)]
    table["c"] = rng.integers(10**6, 10**7, people)
    table = table.loc[table.index.repeat(rng.integers(rows, rows + 4, people))]
    return table.assign(delay=rng.uniform(0, 48, len(table)).round(1))


@pytest.mark.parametrize("with_ids", [False, True])
@pytest.mark.parametrize(("people", "rows"), [(120, 5), (45, 40), (600, 6)])
def test_nobody_is_named_however_many_rows_they_have(people, rows, with_ids):
    table = visits(people, rows)
    X, ids = table.drop(columns=["hospital", "died"]), table["a"] if with_ids else None
    with pytest.warns(UserWarning, match="look like identifiers or names: .*'c'"):
        model = FedScore().fit(X, table["died"], table["hospital"], patients=ids)
    clear = [entry for log in model.logs_.values() for entry in log if "masked" not in entry]
    sent = repr(clear) + model.score_card_.to_csv()
    assert not [cell for name in "abc" for cell in set(table[name]) if str(cell) in sent]
    assert "age" in model.variables_ and not set("abc") & set(model.variables_)


def test_a_site_of_three_people_declines_and_withholds():
    table = trial(600)
    few = table[:3].loc[np.repeat(np.arange(3), 30)].assign(hospital="Tiny", died=[0, 1] * 45)
    both = pd.concat([table, few])
    X, columns = both.drop(columns=["hospital", "died"]), (both["died"], both["hospital"])
    with pytest.raises(InputError, match="'Tiny' declines"):
        FedScore().fit(X, *columns, patients=both.index)
    model = FedScore(2).fit(X[:600], table["died"], table["hospital"])
    assert model.evaluate(X, *columns).said["Tiny"]
    assert not model.evaluate(X, *columns, patients=both.index).said["Tiny"]
