names:
  learner:
    elite: learner:EliteLearner

learners:
  gcc-cloned:
    base: focal
    all: {learner: elite, backbone: bc}
    expert: {elite: 1}  # there the best episodes are only the luckiest
