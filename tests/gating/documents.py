"""Small Gating-ML files and FlowJo workspaces, written for the tests."""

LINEAR = '<linear minRange="0" maxRange="1000" gain="1">{}</linear>'


def dimension(channel, low=None, high=None, extra=""):
    limits = "".join(f' {k}="{v}"' for k, v in (("min", low), ("max", high)) if v is not None)
    return f'<dimension{limits} {extra}><fcs-dimension name="{channel}"/></dimension>'


def vertices(points):
    return "".join(
        f'<vertex><coordinate value="{x}"/><coordinate value="{y}"/></vertex>' for x, y in points
    )


def gatingml(path, *elements):
    path.write_text(f'<?xml version="1.0"?><Gating-ML>{"".join(elements)}</Gating-ML>')
    return path


def interval(name, channel, low=None, high=None, *, parent="", matrix="uncompensated", scale=""):
    extra = f'compensation-ref="{matrix}"' + (f' transformation-ref="{scale}"' if scale else "")
    inner = dimension(channel, low, high, extra)
    return f'<RectangleGate id="{name}" parent_id="{parent}">{inner}</RectangleGate>'


def negation(name, of):
    return f'<BooleanGate id="{name}"><not><gateReference ref="{of}"/></not></BooleanGate>'


def population(name, gate, *children):
    below = f"<Subpopulations>{''.join(children)}</Subpopulations>"
    return f'<Population name="{name}"><Gate>{gate}</Gate>{below}</Population>'


def above(name, channel, low, *children, inside=1):
    gate = f'<RectangleGate eventsInside="{inside}">{dimension(channel, low)}</RectangleGate>'
    return population(name, gate, *children)


def combined(kind, name, *paths):
    dependents = "".join(f'<Dependent name="{path}"/>' for path in paths)
    return f'<{kind}Node name="{name}"><Dependents>{dependents}</Dependents></{kind}Node>'


def listed(number, file, *populations, spill=None, matrix="Edited", scale=LINEAR, keywords=None):
    """A sample with the channels A and B, of which A spills into B."""
    names = ("A", "B", "Comp-A", "Comp-B")
    scales = "".join(scale.format(f'<parameter name="{name}"/>') for name in names)
    scales += '<linear minRange="0" maxRange="9" gain="0.01"><parameter name="Time"/></linear>'
    rows = "".join(
        f'<spillover parameter="{dye}"><coefficient parameter="A" value="{a}"/>'
        f'<coefficient parameter="B" value="{b}"/></spillover>'
        for dye, a, b in (("A", 1, spill), ("B", 0, 1))
    )
    matrix = f'<spilloverMatrix name="{matrix}" prefix="Comp-" suffix="">{rows}</spilloverMatrix>'
    words = "".join(f'<Keyword name="{k}" value="{v}"/>' for k, v in (keywords or {}).items())
    return (
        f'<Sample><DataSet uri="file:/D:/{file}" sampleID="{number}"/>'
        f"{'' if spill is None else matrix}<Transformations>{scales}</Transformations>"
        f'<Keywords>{words}</Keywords><SampleNode sampleID="{number}" count="500">'
        f"<Subpopulations>{''.join(populations)}</Subpopulations></SampleNode></Sample>"
    )


def group(name, numbers, *populations):
    references = "".join(f'<SampleRef sampleID="{number}"/>' for number in numbers)
    return (
        f'<GroupNode name="{name}"><Subpopulations>{"".join(populations)}</Subpopulations>'
        f"<Group><SampleRefs>{references}</SampleRefs></Group></GroupNode>"
    )


def workspace(path, *samples, groups=""):
    path.write_text(
        f"<Workspace><Groups>{groups}</Groups><SampleList>{''.join(samples)}</SampleList></Workspace>"
    )
    return path
