//! Shows that a reader accepts each case of a writer, one kind of value at a time.

use std::cell::RefCell;
use std::collections::HashSet;

use lakebinder_model::excerpt;

use super::cases::{Case, are_same};
use super::validate::is_valid;
use super::{Id, KINDS, Kind, NodeRef, ROOT, Schema, scalars};
use crate::search::{Budget, CompatibilityError, Verdict, require};

#[derive(Default)]
pub(super) struct Proof {
    pub budget: Budget,
    claims: RefCell<Claims>,
}

/// The claims that are proved or being checked. Assuming them ends recursion. When one fails, all later claims are
/// removed too, because they may depend on it.
#[derive(Default)]
struct Claims {
    in_order: Vec<Vec<usize>>,
    all: HashSet<Vec<usize>>,
}

pub(crate) fn accepts(reader: &Schema, writer: &Schema) -> Verdict {
    let proof = Proof::default();
    let verdict = proof.part(reader.at(ROOT), &[writer.at(ROOT)]);
    // Once the budget is used up, it may be the only cause of any other failure.
    verdict.map_err(|found| proof.budget.spend(0).err().unwrap_or(found).within("$"))
}

impl Proof {
    /// For a whole value, or an item or property of one, that passes all of `writers`.
    pub fn part(&self, reader: NodeRef<'_>, writers: &[NodeRef<'_>]) -> Verdict {
        if reader.is_anything() || writers.iter().any(|it| are_same(reader, *it, &self.budget)) {
            return Ok(());
        }
        let mut claim =
            Vec::from_iter(writers.iter().filter(|it| !it.is_anything()).map(|it| it.address()));
        claim.sort_unstable();
        claim.dedup();
        claim.push(reader.address());
        let earlier = {
            let mut claims = self.claims.borrow_mut();
            if !claims.all.insert(claim.clone()) {
                return Ok(());
            }
            claims.in_order.push(claim);
            claims.in_order.len() - 1
        };
        let verdict = Case::default().with(writers, &self.budget).and_then(|cases| {
            cases.iter().try_for_each(|case| {
                KINDS.iter().try_for_each(|kind| self.case(reader, case, *kind))
            })
        });
        if verdict.is_err() {
            let Claims { in_order, all } = &mut *self.claims.borrow_mut();
            for claim in in_order.drain(earlier..) {
                all.remove(&claim);
            }
        }
        verdict
    }

    pub fn case<'a>(&self, reader: NodeRef<'a>, case: &Case<'a>, kind: Kind) -> Verdict {
        if !case.allows(kind) || case.has_same(reader, &self.budget) {
            return Ok(());
        }
        let is_listed = case.0.iter().any(|it| it.values.is_some());
        let by_rules = || self.budget.deeper(|| self.by_rules(reader, case, kind));
        let Some(broken) = (if is_listed { Some(None) } else { by_rules().err().map(Some) }) else {
            return Ok(());
        };
        match (case.values(kind, &self.budget), broken) {
            (Some(values), broken) => {
                let Some(value) =
                    values.iter().find(|it| is_valid(reader, it, &self.budget) != Some(true))
                else {
                    return Ok(());
                };
                let value = excerpt(&value.to_string());
                let rule = format!("the writer allows {value}, and the reader does not");
                // The rules can also show what cannot be worked out for one value.
                broken.map_or_else(|| by_rules().map_err(|_| CompatibilityError::new(rule)), Err)
            }
            _ if case.is_empty(kind, &self.budget) => Ok(()),
            (None, broken) => broken.map_or_else(by_rules, Err),
        }
    }

    fn by_rules<'a>(&self, reader: NodeRef<'a>, case: &Case<'a>, kind: Kind) -> Verdict {
        require(reader.allows(kind), || match reader.refused_kinds {
            u8::MAX => "the writer allows this, and the reader does not".into(),
            _ => format!("the writer allows {}, and the reader does not", kind.words()),
        })?;
        require(reader.values.is_none(), || {
            "the reader allows only listed values, and the writer others too".into()
        })?;
        match kind {
            Kind::Integer | Kind::WholeFloat | Kind::Fraction => {
                scalars::numbers(&reader, case, kind)?
            }
            Kind::String => scalars::strings(&reader, case)?,
            Kind::Array => self.arrays(reader, case)?,
            Kind::Object => self.objects(reader, case)?,
            Kind::Null | Kind::Boolean => {}
        }
        reader.all_of.iter().try_for_each(|id| self.case(reader.to(*id), case, kind))?;
        if !reader.any_of.is_empty() {
            self.branch(reader, &reader.any_of, case, kind, "anyOf")?;
        }
        self.one_of(reader, case, kind)?;
        self.not(reader, case, kind)?;
        self.condition(reader, case, kind)
    }

    /// The one of `branches` that takes the whole case.
    fn branch<'a>(
        &self,
        reader: NodeRef<'a>,
        branches: &[Id],
        case: &Case<'a>,
        kind: Kind,
        keyword: &str,
    ) -> Result<Id, CompatibilityError> {
        let mut failures = Vec::new();
        for id in branches {
            match self.case(reader.to(*id), case, kind) {
                Ok(()) => return Ok(*id),
                Err(broken) => failures.push((*id, broken)),
            }
        }
        failures.retain(|(id, _)| !case.avoids(kind, reader.to(*id), &self.budget));
        Err(match failures.pop() {
            Some((_, only)) if failures.is_empty() => only,
            Some(_) => unproven(&format!(
                "no single branch of the reader's {keyword} takes all that the writer allows"
            )),
            None => CompatibilityError::new(format!(
                "the writer allows {} that no branch of the reader's {keyword} takes",
                kind.words()
            )),
        })
    }

    fn are_all_same(
        &self,
        (reader, wanted): (NodeRef<'_>, &[Id]),
        (writer, given): (NodeRef<'_>, &[Id]),
    ) -> bool {
        wanted.len() == given.len()
            && wanted
                .iter()
                .zip(given)
                .all(|(one, other)| are_same(reader.to(*one), writer.to(*other), &self.budget))
    }

    fn one_of<'a>(&self, reader: NodeRef<'a>, case: &Case<'a>, kind: Kind) -> Verdict {
        let branches = &reader.one_of;
        if branches.is_empty()
            || case.0.iter().any(|it| self.are_all_same((reader, branches), (*it, &it.one_of)))
        {
            return Ok(());
        }
        let taken = self.branch(reader, branches, case, kind, "oneOf")?;
        if branches.iter().all(|id| *id == taken || case.avoids(kind, reader.to(*id), &self.budget))
        {
            return Ok(());
        }
        Err(unproven("a value of the writer's may match two branches of the reader's oneOf"))
    }

    fn not<'a>(&self, reader: NodeRef<'a>, case: &Case<'a>, kind: Kind) -> Verdict {
        match reader.not {
            Some(not) if !case.avoids(kind, reader.to(not), &self.budget) => {
                Err(unproven("a value of the writer's may match the reader's 'not'"))
            }
            _ => Ok(()),
        }
    }

    fn condition<'a>(&self, reader: NodeRef<'a>, case: &Case<'a>, kind: Kind) -> Verdict {
        let Some([test, then, otherwise]) = reader.condition.map(|ids| ids.map(|id| reader.to(id)))
        else {
            return Ok(());
        };
        let (mut if_true, mut if_false) = (vec![test], Vec::new());
        for writer in &case.0 {
            if let Some([own_test, then, otherwise]) =
                writer.condition.map(|ids| ids.map(|id| writer.to(id)))
                && are_same(test, own_test, &self.budget)
            {
                if_true.push(then);
                if_false.push(otherwise);
            }
        }
        self.case_with(then, case, &if_true, kind)?;
        self.case_with(otherwise, case, &if_false, kind)
            .or_else(|broken| self.case(test, case, kind).map_err(|_| broken))
    }

    /// For those values of `case` that also pass `more`.
    pub fn case_with<'a>(
        &self,
        reader: NodeRef<'a>,
        case: &Case<'a>,
        more: &[NodeRef<'a>],
        kind: Kind,
    ) -> Verdict {
        case.with(more, &self.budget)?.iter().try_for_each(|case| self.case(reader, case, kind))
    }
}

pub(super) fn unproven(why: &str) -> CompatibilityError {
    CompatibilityError::new(format!("compatibility cannot be shown, because {why}"))
}
