"""Write the simulated tables that the docs use: python examples/simulate.py"""

from pathlib import Path

import numpy as np
import polars as pl


def loans(rng, rows=3000):
    """Loan applications. In months_since_arrears, -1 means that there never were any."""
    age = rng.triangular(19, 34, 75, rows).astype(int)
    income = (rng.lognormal(10.3 + age / 150, 0.45) / 100).round() * 100
    debt_ratio = rng.beta(2.5, 5, rows).round(2)
    arrears = np.where(rng.random(rows) < 0.65, -1, rng.integers(0, 60, rows))
    home = rng.choice(["own", "mortgage", "rent", "family"], rows, p=[0.2, 0.35, 0.35, 0.1])
    undeclared = rng.random(rows) < 0.07
    risk = -2.4 + 0.7 * (age < 27) - 0.9 * np.log(income / 40_000) + 6 * np.maximum(debt_ratio - 0.35, 0)
    risk += (
        np.where(arrears < 0, -0.4, 2.2 * np.exp(-arrears / 20)) + 0.6 * np.isin(home, ["rent", "family"]) + undeclared
    )
    return pl.DataFrame(
        {
            "age": age,
            "income": pl.Series(np.where(undeclared, np.nan, income), nan_to_null=True).cast(pl.Int64),
            "debt_ratio": debt_ratio,
            "months_since_arrears": arrears,
            "home": home,
            "region": rng.choice(["north", "south", "east", "west"], rows),
            "outcome": np.where(risk + rng.logistic(size=rows) > 0, "bad", "good"),
        }
    )


def policies(rng, rows=6000):
    """Motor policies, each in force for some part of a year."""
    driver_age, car_age = rng.integers(18, 85, rows), rng.poisson(6, rows)
    area, years = rng.choice(["rural", "town", "city"], rows), rng.uniform(0.1, 1, rows).round(2)
    rate = 0.2 * (1 + 1.5 * (driver_age < 25) + 0.5 * (driver_age > 74)) * (1 + 0.6 * (area == "city")) * 0.96**car_age
    return pl.DataFrame(
        {
            "driver_age": driver_age,
            "car_age": car_age,
            "area": area,
            "years": years,
            "claims": rng.poisson(rate * years),
        }
    )


def motor(rng, rows=8000):
    """Motor policies in 300 postcodes, with the cost of their claims. Claims are frequent, to keep the table small."""
    driver_age, car_age, postcode = rng.integers(18, 85, rows), rng.poisson(6, rows), rng.integers(300, size=rows)
    use, years = rng.choice(["private", "business"], rows, p=[0.7, 0.3]), rng.uniform(0.3, 1, rows).round(1)
    by_postcode = rng.choice([0.6, 1, 1.8], 300)[postcode]
    rate = 0.4 * 2.5 ** ((45 - driver_age.clip(20, 45)) / 25) * (1 + 0.4 * (use == "business")) * by_postcode
    claims = rng.poisson(rate * years)
    claim_size = 2400 * 0.93 ** car_age.clip(0, 10) * (1 + 0.25 * (use == "business"))
    return pl.DataFrame(
        {
            "driver_age": driver_age,
            "car_age": car_age,
            "use": use,
            "postcode": [f"P{code:03}" for code in postcode],
            "years": years,
            "claims": claims,
            "cost": np.ceil(rng.gamma(2 * claims, claim_size / 2)).astype(int),
        }
    )


def patients(rng, rows=1200):
    """Admissions with pneumonia at four hospitals over two years, and whether the patient died within 30 days."""
    age = rng.triangular(25, 76, 98, rows).astype(int)
    breaths, pressure = rng.normal(23, 5, rows).round().astype(int), rng.normal(122, 22, rows).round().astype(int)
    urea, confused = rng.lognormal(1.9, 0.45, rows).round(1), rng.random(rows) < 0.18
    risk = (
        -2.8 + 0.045 * (age - 65) + 1.1 * (breaths >= 28) + 1.3 * (pressure < 100) + 0.9 * (urea > 8) + 1.2 * confused
    )
    return pl.DataFrame(
        {
            "admitted": np.datetime64("2023-01-01") + np.sort(rng.integers(0, 731, rows)),
            "hospital": rng.choice(["A", "B", "C", "D"], rows),
            "age": age,
            "sex": rng.choice(["female", "male"], rows),
            "breaths": breaths,
            "systolic": pressure,
            "urea": urea,
            "confused": np.where(confused, "yes", "no"),
            "died": (risk + rng.logistic(size=rows) > 0).astype(int),
        }
    )


def heart(rng, rows=900):
    """Patients with heart failure: their symptoms at the first visit, and the months to death or the last contact."""
    age, ejection = rng.triangular(40, 72, 92, rows).astype(int), rng.normal(38, 10, rows).clip(12, 65).astype(int)
    creatinine, diabetes = rng.lognormal(0.15, 0.35, rows).round(1), rng.random(rows) < 0.3
    risk = 0.04 * (age - 70) + 0.9 * (ejection < 30) + 0.8 * (creatinine > 1.5) + 0.5 * diabetes
    grade = np.digitize(1.3 * risk + rng.logistic(size=rows), [-0.5, 1, 2.5])
    death, contact = rng.exponential(110 * np.exp(-risk - 0.6 * (grade == 3))), rng.uniform(12, 84, rows)
    return pl.DataFrame(
        {
            "hospital": rng.choice(["A", "B", "C"], rows),
            "age": age,
            "ejection": ejection,
            "creatinine": creatinine,
            "diabetes": np.where(diabetes, "yes", "no"),
            "symptoms": np.array(["none", "mild", "marked", "severe"])[grade],
            "time": np.ceil(np.minimum(death, contact)).astype(int),
            "event": np.where(death < contact, "dead", "alive"),
        }
    )


if __name__ == "__main__":
    for table in (loans, policies, motor, patients, heart):
        table(np.random.default_rng(1)).write_csv(Path(__file__).with_name(f"{table.__name__}.csv"))
