"""Why does a forest expect this patient's diabetes to progress so far?"""

from pathlib import Path

from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor

import multiagentic as ma

X, y = load_diabetes(return_X_y=True, as_frame=True)
model = RandomForestRegressor(20, max_depth=5, random_state=0).fit(X[:300], y[:300])
patient = X[300:].iloc[model.predict(X[300:]).argmax()]
background = X[:300].sample(100, random_state=0)

found = ma.explain(model, patient, background)
print(found, end="\n\n")
print(ma.explain(model, patient, background, method="least-core"))

Path("out").mkdir(exist_ok=True)
found.plot().savefig("out/explanation.png", dpi=80)
