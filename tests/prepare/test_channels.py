import pytest
from hypothesis import given
from hypothesis import strategies as st

from cytolake.errors import InputError
from cytolake.formats.recording import Channel, Header
from cytolake.prepare import describe_channels
from cytolake.prepare.channels import default_markers
from tests.prepare.samples import header, matrix, read


def key(marker):
    return describe_channels(header(f"FL1-A={marker}"))[0].key


def labels(head, **options):
    return [info.label for info in default_markers(describe_channels(head, **options))]


def roles(*names):
    return [info.role for info in describe_channels(header(*names))]


@pytest.mark.parametrize(
    "spellings",
    [
        ["HLA-DR", "HLADR", "hla dr", "HLA.DR", "HLA_DR", "HLA\N{EN DASH}DR", "HLA-DR APC-H7"],
        ["CD3", "cd3", "CD-3", "CD3-FITC", "FITC CD3", "CD3 (BV421)", "CD3 : PE-Cy7", "anti-CD3"],
        ["CD4", "CD4 PerCP-Cy5.5", "CD4.PerCP.Cy5.5", "CD4 Alexa Fluor 700", "CD4 APC/Fire 750"],
        ["CD8", "CD8 Pacific Blue", "CD8_BUV395", "CD8 PE-A", "FL1-A :: CD8", "CD8 eFluor450"],
        ["IFNg", "IFN-\N{GREEK SMALL LETTER GAMMA}", "IFN gamma"],
        ["4-1BB", "X4.1BB"],
        ["CD112", "Cd112"],
    ],
    ids=lambda spellings: spellings[0],
)
def test_plain_spellings_are_one_marker(spellings):
    assert {spelling: key(spelling) for spelling in spellings} == dict.fromkeys(
        spellings, key(spellings[0])
    )


LOOKALIKES = """
    CD1-1 CD11 CD11b CD11c CD3 CD3+ CD3- IL-1a IL-1b IL-1 IL-17 IL-17A IL-17F CD45 CD45RA CD45-RO
    CD45-RB HLA HLA-A HLA-DR CD8 CD8a CD16 CD16/32 B220 B7-H3 PD-1 PD-L1 pS6 S6 Granzyme-A
    Granzyme-H Granzyme TIM-3 NK1.1 Vd1 Vd2 Bcl-2 Bcl-w ID2 SSEA-4 FSP1
"""


def test_different_markers_are_never_merged():
    markers = LOOKALIKES.split()
    assert len(set(map(key, markers))) == len(markers)
    for marker in markers:
        assert labels(header(f"FL1-A={marker}")) == [marker]
    assert labels(header(*markers)) == markers


@pytest.mark.parametrize(
    "name",
    [
        "Nd142Di=142Nd_CD19",
        "Nd142Di=CD19_Nd142",
        "CD19(Nd142)Dd=CD19",
        "CD19(Nd142)Dd",
        "CD19.Nd142.Dd",
        "X142Nd_CD19",
        "(Nd142)Di=CD19",
        "Cd112Di=112Cd_CD19",
    ],
)
def test_metal_tags_are_dropped(name):
    (info,) = describe_channels(header(name))
    assert (info.label, info.role, info.metal) == ("CD19", "marker", True)


def test_cadmium_is_not_an_antigen():
    cadmium, antigen, _ = describe_channels(header("Cd112", "Nd142Di=Cd112", "Nd143Di=CD3"))
    assert (cadmium.role, cadmium.label, antigen.label) == ("unnamed", "Cd112", "CD112")
    assert antigen.key == key("CD112") != cadmium.key


def test_a_description_that_repeats_a_detector_or_dye_names_nothing():
    names = ["FL1-A=FL1-A", "FL2-A=PE-A", "FL3-A=PerCP-Cy5.5", "FL4-A=405-448/59", "7-AAD-A"]
    assert roles(*names) == ["unnamed"] * 5


def test_an_unknown_dye_among_dyes_is_no_marker():
    assert labels(header("FITC-A=CD3", "PE-A=CD4", "Newdye-A")) == ["CD3", "CD4"]


def test_channels_that_are_no_markers():
    expected = {
        "FSC.A": "scatter",
        "SSC-B-H": "scatter",
        "P3=Side Scatter": "scatter",
        "HDR-T": "time",
        "Event #": "counter",
        "cluster10": "label",
        "UMAP_1": "label",
        "Event_length": "length",
        "APC-Cy7-A=Live/Dead NIR": "viability",
        "Zombie Aqua-A": "viability",
        "BV421-A=DAPI": "dna",
        "FITC-A=CD3": "marker",
        "FITC-H=CD3": "twin",
        "FITC-W": "twin",
        "PE-A=empty": "empty",
        "APC-A": "unnamed",
    }
    assert dict(zip(expected, roles(*expected), strict=True)) == expected
    assert describe_channels(Header((Channel("CD3", levels=("a",)),), None))[0].role == "label"


def test_height_counts_where_it_is_the_instruments_pulse():
    assert roles("FL1-H=CD3", "FL2-H=CD4", "FL2-A", "FL2-W") == ["marker", "marker", "twin", "twin"]


def test_the_pulse_that_the_files_matrix_covers_is_analysed():
    spill = matrix(["FL1-H", "FL2-H"], [[1, 0.1], [0, 1]])
    assert labels(header("FL1-A", "FL1-H", "FL2-A", "FL2-H", spillover=spill)) == ["FL1-H", "FL2-H"]


def test_two_channels_with_one_marker_stay_apart():
    assert labels(header("FITC-A=CD14", "PE-A=CD14")) == ["CD14 on FITC-A", "CD14 on PE-A"]


def test_aliases_name_channels_and_respell_markers():
    head = header("Comp-FITC-A", "PE-A=CD197", "APC-A=CD4", "APC-H=CD4", "BV421-A")
    aliases = {"FITC.A": "CD3", "cd197": "CCR7", "APC-A": "CD8", "BV421": "CD19 BV421"}
    assert labels(head, aliases=aliases) == ["CD3", "CCR7", "CD8", "CD19"]
    swapped = labels(header("CD10", "CD19"), aliases={"CD10": "CD19", "CD19": "CD10"})
    assert swapped == ["CD19", "CD10"]


def test_an_overlong_name_is_refused():
    with pytest.raises(InputError, match="over 300 characters"):
        describe_channels(header("PE " * 200))


PIECES = st.sampled_from(["CD3", "FITC", "-A", "-H", "Comp-", "Nd142", "FSC", "::", " ", "*", "+"])
NAMES = st.lists(PIECES | st.text(max_size=2), max_size=4).map("".join)


@given(st.dictionaries(NAMES.filter(str.strip), NAMES, min_size=1, max_size=8))
def test_any_channels_get_unique_keys_whatever_their_order(names):
    listed = tuple(Channel(name, marker.strip() or None) for name, marker in names.items())
    infos = describe_channels(Header(listed, None))
    assert [info.channel for info in infos] == list(names)
    assert len({info.key for info in infos}) == len(infos)
    assert describe_channels(Header(listed[::-1], None)) == infos[::-1]


REAL = {
    "attune-classic_v1": "BL1-A|BL2-A|BL3-A|VL1-A|VL2-A|VL3-A",
    "bc-astrios_log": 26,
    "bc-cyan_summit": "FL 1 Log|FL 2 Area|FL 6 Log|FL 8 Log",
    "bc-cytoflex-s_c3": "FL1-A|FL6-A|FL10-A|FL11-A",
    "bc-fc500_lmd-10bit": "CD3|CD4",
    "bc-gallios_lmd-ploidy": "FL3-A",
    "bc-gallios_lmd": "FL1-A|FL2-A",
    "bc-moflo-xdp_c2": "GFP|mCherry",
    "bd-accuri-c6_badoffsets": "FL1-A|FL2-A|FL3-A|FL4-A",
    "bd-accuri-c6plus_b01": "FL1-A|FL2-A|FL3-A|FL4-A",
    "bd-aria_flowjo-export": "KI67|CD3|CD28|CD45RO|CD8|CD4|CD57|CCR5|CD19|CD27|CCR7|CD127",
    "bd-ariaii_diva8": "GFP|mCherry",
    "bd-facscalibur_b08": "FL1-H|FL2-H|FL3-H|FL4-H",
    "bd-facscan_littleendian": "FL1-H|FL2-H",
    "bd-fortessax20_flowcore-export": "CD44|CD62L|CD25|CD8a|KLRG1|CD5|CD45|CD161|CD4|GITR|TCRd",
    "bd-influx_float": "Hoescht|PI",
    "bd-influx_int16": "GFP",
    "cytek-dxp10_float": 10,
    "cytek-nl2000_spectroflo2": 22,
    "cytek-xp3_24bit": "FL1|FL2|FL3",
    "cytek-xp5_24bit": "FL1|FL2|FL3|FL4 red|FL5 red",
    "cytof-sw67_flowcore-export": 32,
    "cytof_flowjo-export": 41,
    "cytof_matlab-beads": "CD11c",
    "cytof_tidytof-100ev": 38,
    "guava-muse_multidataset": "Nucleation",
    "miltenyi-vyb_v211": "mTurquoise2|mRuby|Venus",
    "novocyte_spores": "SYBR",
    "partec-cube8_mixedwidth": "FL1|FL2|FL3|FL4|FL5|FL6",
    "partec-cyflow_v29": "FL_Green",
    "partec-pas_fcs20": "FL1|FL2|FL3|FL4|FL5",
    "partec-qa_ploidy": "PI",
    "sony-icyt-eclipse_5000": "FL1|FL2|FL3|FL4|FL5",
    "stratedigm-s1400_mixedwidth": 8,
    "stratedigm-s1400exi_2events": 15,
}


@pytest.mark.parametrize("name", REAL)
def test_default_markers_of_real_files(data, name):
    found = labels(read(data / "fcs" / f"{name}.fcs").header)
    assert REAL[name] in (len(found), "|".join(found))
