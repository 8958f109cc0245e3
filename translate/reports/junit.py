"""junit.xml, for CI systems."""

from xml.etree import ElementTree

from stablehlo_translate.schemas import report_pb2

from .results import all_steps, as_text, has_failed, status_of


def junit_xml(report: report_pb2.Report) -> bytes:
    """A test case for each step of a report, or else for each of its results."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=as_text(report.backend or report.kind))
    for step in all_steps(report):
        _add_status(ElementTree.SubElement(suite, "testcase", classname="model", name=step.name), step)
    for result in () if report.steps else report.results:
        named = {
            "classname": as_text(result.op_name),
            "name": as_text(result.id),
            "time": f"{result.seconds:.3f}",
        }
        case = ElementTree.SubElement(suite, "testcase", named)
        if result.known_failure:
            ElementTree.SubElement(case, "skipped", message=as_text(f"known failure: {result.message}"))
        else:
            _add_status(case, result)
        if result.weakness:
            ElementTree.SubElement(case, "system-out").text = as_text(f"weak: {result.weakness}")
        if result.stderr:
            ElementTree.SubElement(case, "system-err").text = as_text(result.stderr)
    for failure in report.failures:
        case = ElementTree.SubElement(suite, "testcase", classname="model", name=as_text(failure.model))
        ElementTree.SubElement(case, "error", message=as_text(failure.error))
    paths = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib.update({name: str(len(suite.findall(path))) for name, path in paths.items()})
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _add_status(case: ElementTree.Element, tried: report_pb2.Result | report_pb2.Step) -> None:
    message = as_text(tried.message)
    if has_failed(tried):
        ElementTree.SubElement(case, "failure", type=status_of(tried), message=message).text = message
    elif tried.status != report_pb2.PASSED:
        ElementTree.SubElement(case, "skipped", message=message)
