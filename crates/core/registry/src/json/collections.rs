//! The rules for arrays and objects.

use super::cases::{Case, accept_nothing};
use super::inclusion::{Proof, unproven};
use super::scalars::sizes;
use super::validate::is_valid;
use super::{ANYTHING, Kind, NodeRef, Pattern, Size};
use crate::search::{CompatibilityError, Verdict, require};

impl Proof {
    pub(super) fn arrays<'a>(&self, reader: NodeRef<'a>, case: &Case<'a>) -> Verdict {
        let listed =
            case.0.iter().chain([&reader]).map(|it| it.first_items.len()).max().unwrap_or(0);
        let mut count = case.size(|it| it.item_count);
        for position in 0..=listed {
            let given = case.item(position);
            if count.max.is_some_and(|max| max <= position as u64)
                || accept_nothing(&given, &self.budget)
            {
                count.max = Some(position as u64);
                break;
            }
            let step = if position < listed { format!("[{position}]") } else { "[]".into() };
            self.part(reader.item(position), &given).map_err(|it| it.within(&step))?;
        }
        sizes(reader.item_count, count, "Items")?;
        let is_unique =
            count.max.is_some_and(|it| it <= 1) || case.0.iter().any(|it| it.has_unique_items);
        require(is_unique || !reader.has_unique_items, || {
            "the reader needs unique items, and the writer does not".into()
        })?;
        let Some(wanted) = reader.contains else { return Ok(()) };
        let promised = case.0.iter().filter_map(|it| Some(vec![it.to(it.contains?)]));
        let mut present = promised.chain((count.min > 0).then(|| case.item(0)));
        if present.any(|given| self.part(reader.to(wanted), &given).is_ok()) {
            return Ok(());
        }
        Err(unproven("the writer's arrays may lack what the reader's 'contains' asks for"))
    }

    pub(super) fn objects<'a>(&self, reader: NodeRef<'a>, case: &Case<'a>) -> Verdict {
        self.budget.spend(case.0.iter().map(|it| it.required.len() + it.properties.len()).sum())?;
        let (required, written) = (case.required(), case.property_names());
        if let Some(name) = reader.required.iter().find(|it| !required.contains(it)) {
            let rule = "the reader requires this property, and the writer may leave it out";
            return Err(CompatibilityError::new(rule).within(name));
        }
        for name in reader.properties.keys().filter(|it| !written.contains(it)) {
            self.property(reader, case, name).map_err(|broken| match case.property(name, &self.budget) {
                Ok(given) if given.iter().all(|it| it.is_anything()) => CompatibilityError::new(
                    "the writer's object is open, so it may hold any value under this name; \
                     a property can be added only to an object with \"additionalProperties\": false",
                )
                .within(name),
                _ => broken,
            })?;
        }
        written.iter().try_for_each(|name| self.property(reader, case, name))?;
        self.other_properties(reader, case).map_err(|it| it.within("*"))?;

        let is_closed = |it: &&NodeRef<'a>| {
            it.pattern_properties.is_empty()
                && accept_nothing(&[it.to(it.other_properties)], &self.budget)
        };
        let closed = case.0.iter().find(is_closed);
        let known =
            Size { min: required.len() as u64, max: closed.map(|it| it.properties.len() as u64) };
        let count = Size::of_all([known, case.size(|it| it.property_count)].into_iter());
        sizes(reader.property_count, count, "Properties")?;
        self.property_names(reader, case, closed)?;
        reader.dependencies.iter().try_for_each(|(name, id)| {
            if accept_nothing(&case.property(name, &self.budget)?, &self.budget) {
                return Ok(());
            }
            let of_writer = |at: &NodeRef<'a>| {
                at.dependencies.iter().find(|it| it.0 == *name).map(|it| at.to(it.1))
            };
            let given = Vec::from_iter(case.0.iter().filter_map(of_writer));
            self.case_with(reader.to(*id), case, &given, Kind::Object)
        })
    }

    fn property<'a>(&self, reader: NodeRef<'a>, case: &Case<'a>, name: &str) -> Verdict {
        self.budget.spend(reader.pattern_properties.len() * Pattern::STEPS)?;
        let ((wanted, is_known), given) =
            (reader.property(name), case.property(name, &self.budget)?);
        let verdict = if is_known {
            wanted.into_iter().try_for_each(|it| self.part(it, &given))
        } else {
            Err(unproven("a pattern of the reader's is too complex to run"))
        };
        verdict.map_err(|it| it.within(name))
    }

    /// Those that neither side names. It is enough that one of the writer's nodes keeps them in bounds.
    fn other_properties<'a>(&self, reader: NodeRef<'a>, case: &Case<'a>) -> Verdict {
        let by = |writer: NodeRef<'a>| {
            let of_pattern = |at: NodeRef<'a>, text: &str| {
                at.pattern_properties.iter().find(|it| it.0.text == text).map(|it| at.to(it.1))
            };
            let others = || {
                writer
                    .node
                    .pattern_properties
                    .iter()
                    .map(|(pattern, id)| (&pattern.text, writer.to(*id)))
            };
            self.budget
                .spend(reader.pattern_properties.len() * (1 + writer.pattern_properties.len()))?;
            for (pattern, id) in &reader.pattern_properties {
                let given = match of_pattern(writer, &pattern.text) {
                    Some(same) => vec![same],
                    None => others()
                        .map(|it| it.1)
                        .chain([writer.to(writer.other_properties)])
                        .collect(),
                };
                given.into_iter().try_for_each(|it| self.part(reader.to(*id), &[it]))?;
            }
            let unmatched =
                others().filter(|(text, _)| of_pattern(reader, text).is_none()).map(|it| it.1);
            let mut given = unmatched.chain([writer.to(writer.other_properties)]);
            given.try_for_each(|it| self.part(reader.to(reader.other_properties), &[it]))
        };
        let mut verdict = by(reader.to(ANYTHING));
        for writer in &case.0 {
            verdict = verdict.or_else(|_| by(*writer));
        }
        verdict
    }

    fn property_names<'a>(
        &self,
        reader: NodeRef<'a>,
        case: &Case<'a>,
        closed: Option<&NodeRef<'a>>,
    ) -> Verdict {
        let wanted = reader.to(reader.property_names);
        let is_taken =
            |name: &String| is_valid(wanted, &name.as_str().into(), &self.budget) == Some(true);
        if wanted.is_anything() || closed.is_some_and(|it| it.properties.keys().all(is_taken)) {
            return Ok(());
        }
        let given = Vec::from_iter(case.0.iter().map(|it| it.to(it.property_names)));
        self.case_with(wanted, &Case::default(), &given, Kind::String).map_err(|_| {
            unproven("the writer may use a name that the reader's propertyNames refuses")
        })
    }
}
