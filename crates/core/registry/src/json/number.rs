//! Numbers that compare exactly, whether they were written as integers or not.

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Number {
    pub floor: i128,
    fraction: f64,
    /// Orders those that are too large for `floor`.
    float: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Bound {
    pub value: Number,
    pub is_exclusive: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Lower,
    Upper,
}

impl From<&serde_json::Number> for Number {
    fn from(number: &serde_json::Number) -> Self {
        let float = number.as_f64().unwrap_or_default();
        match number.as_i128() {
            Some(whole) => Self::whole(whole),
            None => Self { floor: float.floor() as i128, fraction: float - float.floor(), float },
        }
    }
}

impl Number {
    pub fn whole(floor: i128) -> Self {
        Self { floor, fraction: 0.0, float: floor as f64 }
    }

    pub fn is_whole(self) -> bool {
        self.fraction == 0.0
    }

    /// Whether `floor` is the number.
    pub fn is_exact(self) -> bool {
        self.is_whole() && self.float.abs() < 1e30
    }

    /// `None` where validators differ, because they divide floats.
    pub fn is_multiple_of(self, step: Self) -> Option<bool> {
        if self == step || self.float == 0.0 {
            return Some(true);
        }
        let rest = self.floor.checked_rem(step.floor)?;
        (step.is_exact() && self.float.abs() < 1e15).then_some(self.is_whole() && rest == 0)
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.is_exact() { self.floor.fmt(f) } else { write!(f, "{:?}", self.float) }
    }
}

impl Bound {
    pub fn at(value: Number) -> Self {
        Self { value, is_exclusive: false }
    }

    /// Whether all that is within `other` is within this.
    pub fn covers(self, other: Self, side: Side) -> bool {
        if self.value == other.value {
            return other.is_exclusive || !self.is_exclusive;
        }
        (other.value > self.value) == (side == Side::Lower)
    }

    pub fn tightest(bounds: impl Iterator<Item = Self>, side: Side) -> Option<Self> {
        bounds.reduce(|one, other| if one.covers(other, side) { other } else { one })
    }

    /// The nearest whole number within it.
    pub fn whole(self, side: Side) -> Self {
        if self.value.float.abs() >= 1e30 {
            return self;
        }
        let step = match (side, self.value.is_whole()) {
            (Side::Lower, true) => i128::from(self.is_exclusive),
            (Side::Lower, false) => 1,
            (Side::Upper, true) => -i128::from(self.is_exclusive),
            (Side::Upper, false) => 0,
        };
        Self::at(Number::whole(self.value.floor + step))
    }
}
