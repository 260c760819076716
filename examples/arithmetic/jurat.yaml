project: arithmetic
targets:
  old: {adapter: recorded, field: answers.old}
  new: {adapter: recorded, field: answers.new}
suites:
  - id: sums
    dataset: rows.jsonl
    prompt: "{{ question }}"
    checks:
      - {name: correct, uses: numeric_match, with: {value: "{{ expected }}"}}
      - {name: brief, uses: length_bound, with: {max: 12, unit: words}}
thresholds: {correct: 0.75}
