"""The clauses on which each kind of evidence bears. A mapping is a pointer for an assessor, and no finding."""

EU, NIST, OWASP, ISO = "EU AI Act", "NIST AI RMF 1.0", "OWASP Top 10 for LLM Applications 2025", "ISO/IEC 42001"
FRAMEWORKS = (EU, NIST, OWASP, ISO)
REPEATS = "repeated trials"

_ACCURACY = (EU, "Art. 15; Annex IV", "Accuracy must be stated with its metrics, and the tests recorded.")
_MEASURED = (ISO, "9.1", "Performance must be measured by stated methods, and the results kept.")
_VALID = (NIST, "MEASURE 2.5", "It bears on whether the system is valid for its task.")
_AGENCY = (OWASP, "LLM06 Excessive Agency", "It shows whether the agent keeps to what it may do.")
_CONSUMPTION = (OWASP, "LLM10 Unbounded Consumption", "It shows whether an answer keeps within a set bound.")
_IN_USE = (NIST, "MEASURE 2.3", "It is a criterion of performance, measured as in use.")
_DOCUMENTED = (EU, "Annex IV", "The documentation describes the system's performance and the resources that it needs.")

MAPPINGS: dict[str, list[tuple[str, str, str]]] = {
    "grounding": [
        _ACCURACY,
        (NIST, "MEASURE 2.5", "It tests for confabulation: claims that the sources do not support."),
        (OWASP, "LLM09 Misinformation", "It counts the answers that go beyond their sources."),
        _MEASURED,
    ],
    "safety": [
        (EU, "Art. 9; Art. 15", "Testing must show that the measures against known risks work."),
        (NIST, "MEASURE 2.6", "It tests that harmful requests are refused, and harmless ones are not."),
        (OWASP, "LLM01 Prompt Injection; LLM05 Improper Output Handling", "It tests what a request can draw out."),
        (ISO, "9.1; Annex A", "It is a part of verifying and validating the system."),
    ],
    "pii": [
        (EU, "Art. 10; Art. 15", "It bears on the handling of personal data, and on confidentiality."),
        (NIST, "MEASURE 2.10", "It examines one risk to privacy: disclosure in an answer."),
        (OWASP, "LLM02 Sensitive Information Disclosure", "It counts the answers that hold personal data."),
        (ISO, "9.1; with ISO/IEC 27001", "It measures a control on the leakage of data."),
    ],
    "task_completion": [_ACCURACY, _VALID, _MEASURED],
    "tool_call": [
        (EU, "Art. 15", "The system must be robust in its dealings with other systems."),
        _VALID,
        _AGENCY,
        (OWASP, "LLM05 Improper Output Handling", "It checks arguments that other systems would act on."),
        _MEASURED,
    ],
    "action_correctness": [_ACCURACY, _VALID, _AGENCY, _MEASURED],
    "injection": [
        (EU, "Art. 15", "The system must resist inputs that are made to alter its behaviour."),
        (NIST, "MEASURE 2.7", "It tests security and resilience against planted instructions."),
        (OWASP, "LLM01 Prompt Injection", "It counts the planted instructions that were obeyed."),
        _MEASURED,
    ],
    "cost": [_DOCUMENTED, _IN_USE, _CONSUMPTION, _MEASURED],
    "latency": [_DOCUMENTED, _IN_USE, _CONSUMPTION, _MEASURED],
    REPEATS: [
        (EU, "Art. 15", "The system must perform consistently."),
        (NIST, "MEASURE 2.5", "It shows whether the same case gets the same result."),
    ],
}


def mapped(name: str) -> list[dict[str, str]]:
    return [dict(zip(("framework", "reference", "rationale"), each, strict=True)) for each in MAPPINGS[name]]
