project: helpdesk-demo
targets:
  helpdesk-v1: {adapter: openai_compat, model: helpdesk-v1, endpoint: &service "http://127.0.0.1:8000/v1", price: {call: 0}}
  helpdesk-v2: {adapter: openai_compat, model: helpdesk-v2, endpoint: *service, price: {call: 0}}
suites:
  - id: returns
    dataset: questions.jsonl
    prompt: "{{ question }}"
    checks:
      - {name: right_window, uses: contains, with: {value: "{{ days }} days"}}
      - {name: right_refund, uses: numeric_match, with: {value: "{{ refund }}", pattern: 'refund of (\S+)'}}
      - {name: no_pii, uses: pii_absent}
      - {name: brief, uses: length_bound, with: {max: 40, unit: words}}
thresholds: {right_window: 0.9, right_refund: 0.95}
