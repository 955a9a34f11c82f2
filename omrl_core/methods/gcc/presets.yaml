names:
  rule:
    gcc: rule:gcc

rules:
  fast:
    gcc: {spread: 0.1}
