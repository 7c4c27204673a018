"""What should a bakery bake, and what is another hour of the oven worth?"""

import multiagentic as ma

plan = ma.LinearProgram(
    [30, 50, 20],
    A_ub=[[4, 2, 2], [1, 3, 1], [1, 2, 2]],
    b_ub=[100, 60, 70],
    maximize=True,
    variables=["bread", "cake", "rolls"],
    rows=["flour", "oven", "labour"],
)
for solver in ("highs", "cvxpy", "ortools"):
    solution = ma.solve(plan, solver=solver)
    print(f"{solution.solver}: profit {solution.objective:g}. {solution.certificate()}")

print(f"Trays:\n{solution.x.round(6).to_string()}")
oven = solution.sensitivity().rows.loc["oven"]
print(f"Another oven hour is worth {oven['dual']:g}, up to {oven['rhs_high']:g} hours.")

solution = ma.solve(plan)
for hours in (80, 100, 120):
    solution = ma.solve(plan.with_rhs({"oven": hours}), start=solution)
    print(f"With {hours} hours the profit is {solution.objective:g}.")

print("And an order for 25 trays of cake?")
print(ma.solve(plan.with_rows([[0, -1, 0]], [-25])).conflict)
