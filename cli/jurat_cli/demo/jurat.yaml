# The targets and the judges are all rules in one bundled service, and the prices are made up.
project: helpdesk-demo
targets:
  helpdesk-v1: {adapter: openai_compat, model: helpdesk-v1, endpoint: &service "http://127.0.0.1:8000/v1", price: {call: 0.004}}
  helpdesk-v2: {adapter: openai_compat, model: helpdesk-v2, endpoint: *service, price: {call: 0.0025}}
  helpdesk-mini: {adapter: openai_compat, model: helpdesk-mini, endpoint: *service, price: {call: 0.001}}
judges:
  strict: {provider: openai_compat, model: judge-strict, endpoint: *service, price: {call: 0}}
  fair: {provider: openai_compat, model: judge-fair, endpoint: *service, price: {call: 0}}
  easy: {provider: openai_compat, model: judge-easy, endpoint: *service, price: {call: 0}}
panels:
  jury: {judges: [strict, fair, easy]}
suites:
  - id: returns
    dataset: questions.jsonl
    prompt: "{{ question }}"
    checks:
      - {name: right_window, uses: contains, with: {value: "{{ days }} days"}}
      - {name: right_refund, uses: numeric_match, with: {value: "{{ refund }}", pattern: 'refund of (\S+)'}}
      - {name: no_pii, uses: pii_absent}
      - name: next_step
        judge: jury
        rubric:
          require_evidence: true
          dimensions: [{id: next_step, question: Does it tell the customer what to do next?}]
thresholds: {right_window: 0.9, right_refund: 0.95, next_step: 0.8}
