"""A run of `check` as JUnit XML. A test case is a kind of finding, so its name is the same from run to run."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from toolwitness.events.values import counted
from toolwitness.findings.finding import Finding
from toolwitness.output.explanations import Explainer
from toolwitness.services.baseline import Signature, signature_of
from toolwitness.services.gate import QualityGate

# XML 1.0 cannot hold these, even as references, and ElementTree writes them as they are.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TOTALS = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}


def junit_xml(gate: QualityGate, findings: Iterable[Finding], explainer: Explainer, refusals: Sequence[str]) -> bytes:
    alike: defaultdict[Signature, list[Finding]] = defaultdict(list)
    for finding in findings:
        alike[signature_of(finding)].append(finding)
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="toolwitness")
    for signature, count in sorted(gate.found.items()):
        case = SubElement(suite, "testcase", classname=f"toolwitness.{signature.verdict}", name=str(signature))
        message = f"{counted(count, 'finding')} {signature.verdict}"
        if gate.fails(signature):
            if known := gate.baseline.get(signature):
                message += f", and {known:,} in the baseline"
            SubElement(case, "failure", message=message, type=signature.verdict).text = explainer.text(alike[signature])
        elif signature.verdict != "passed":
            SubElement(case, "skipped", message=", ".join(filter(None, [message, gate.excuse(signature)])))
    if refusals:
        case = SubElement(suite, "testcase", classname="toolwitness", name="input")
        SubElement(case, "error", message="Not everything was checked.", type="refused").text = "\n".join(refusals)
    for total, path in _TOTALS.items():
        suite.set(total, str(len(suite.findall(path))))
    indent(root)
    text = _NOT_XML.sub(lambda match: f"\\u{ord(match[0]):04x}", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'.encode()
