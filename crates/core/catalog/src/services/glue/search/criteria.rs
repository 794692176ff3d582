//! What a search asks of a table.

use std::collections::BTreeSet;

use lakebinder_model::filter::Comparison;
use lakebinder_model::{Database, Error, Result, Table, Timestamp, excerpt, words};

use super::{SearchFilter, TableSearch};

/// Each word costs a look at the index, and each filter a pass over every candidate.
const MAX_FILTERS: usize = 100;

/// If these were treated as parameter names, they would silently match nothing.
const UNSEARCHED_MEMBERS: [&str; 11] = [
    "federatedtable",
    "ismultidialectview",
    "isregisteredwithlakeformation",
    "parameters",
    "partitionkeys",
    "retention",
    "storagedescriptor",
    "targettable",
    "versionid",
    "viewexpandedtext",
    "vieworiginaltext",
];

pub(super) struct Criteria(Vec<Criterion>);

enum Criterion {
    /// Each of these words is somewhere in the table or its database.
    Words(BTreeSet<String>),
    /// Some text of the table or its database is exactly this, case aside.
    Exact(String),
    /// The field holds the words of this text, next to each other.
    Phrase(TextField, String),
    Catalog(String),
    Time(fn(&Table) -> Option<Timestamp>, Comparison, Timestamp),
}

enum TextField {
    Member(fn(&Table) -> Option<&str>),
    Parameter(String),
}

impl Criteria {
    pub fn parse(search: &TableSearch) -> Result<Self> {
        if search.filters.len() > MAX_FILTERS {
            return Err(Error::invalid(format!("A search takes at most {MAX_FILTERS} filters.")));
        }
        if search.text.contains('*')
            && matches!(Criterion::of_text(&search.text), Some(Criterion::Words(_)))
        {
            return Err(Error::unsupported("A wildcard in SearchText, which matches whole words,"));
        }
        let filters = search.filters.iter().map(Criterion::of_filter);
        Ok(Self(
            Criterion::of_text(&search.text)
                .map(Ok)
                .into_iter()
                .chain(filters)
                .collect::<Result<_>>()?,
        ))
    }

    /// Words that every match holds, in itself or in its database.
    pub fn required_words(&self) -> BTreeSet<String> {
        let of_criterion = |criterion: &Criterion| match criterion {
            Criterion::Words(words) => words.clone(),
            Criterion::Exact(text) | Criterion::Phrase(_, text) => words::split(text).collect(),
            Criterion::Catalog(_) | Criterion::Time(..) => BTreeSet::new(),
        };
        self.0.iter().flat_map(of_criterion).collect()
    }

    pub fn accept(&self, table: &Table, database: &Database) -> bool {
        let texts = || words::table_texts(table).into_iter().chain(words::database_texts(database));
        self.0.iter().all(|criterion| match criterion {
            Criterion::Words(wanted) => {
                let mut missing: BTreeSet<_> = wanted.iter().map(String::as_str).collect();
                texts()
                    .flat_map(words::split)
                    .any(|word| missing.remove(word.as_str()) && missing.is_empty())
            }
            Criterion::Exact(wanted) => {
                texts().any(|text| text.to_lowercase() == wanted.to_lowercase())
            }
            Criterion::Phrase(field, phrase) => {
                field.of(table).is_some_and(|text| holds_phrase(text, phrase))
            }
            Criterion::Catalog(id) => table.account.to_string() == *id,
            Criterion::Time(field, comparison, time) => {
                field(table).is_some_and(|own| comparison.holds(own.cmp(time)))
            }
        })
    }
}

impl Criterion {
    fn of_text(text: &str) -> Option<Self> {
        let text = text.trim();
        let quoted =
            ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
        let words: BTreeSet<_> = words::split(text).collect();
        match quoted {
            Some(exact) => Some(Self::Exact(exact.to_owned())),
            None if matches!(text, "" | "*") => None,
            None if words.is_empty() => Some(Self::Exact(text.to_owned())),
            None => Some(Self::Words(words)),
        }
    }

    /// A key that names no member of a table names one of its parameters.
    fn of_filter(filter: &SearchFilter) -> Result<Self> {
        let SearchFilter { key, value, comparison } = filter;
        let text = |member| Ok(Self::Phrase(TextField::Member(member), value.clone()));
        let time = |member| match Timestamp::parse(value) {
            Some(time) => Ok(Self::Time(member, *comparison, time)),
            None => Err(Error::invalid(format!(
                "Filter {key} needs a date, a time or epoch seconds, not '{}'.",
                excerpt(value)
            ))),
        };
        match key.to_ascii_lowercase().as_str() {
            "name" => text(|table| Some(table.name.as_str())),
            "databasename" => text(|table| Some(table.database.as_str())),
            "description" => text(|table| table.definition.description.as_deref()),
            "owner" => text(|table| table.definition.owner.as_deref()),
            "tabletype" => text(|table| table.definition.table_type.as_deref()),
            "location" => text(|table| table.definition.location()),
            "createdby" => text(|table| Some(&table.created_by)),
            "catalogid" => Ok(Self::Catalog(value.clone())),
            "createtime" => time(|table| Some(table.created_at)),
            "updatetime" => time(|table| Some(table.updated_at)),
            "lastaccesstime" => time(|table| table.definition.last_access_time),
            "lastanalyzedtime" => time(|table| table.definition.last_analyzed_time),
            member if UNSEARCHED_MEMBERS.contains(&member) => {
                Err(Error::unsupported(&format!("A search filter on {key}")))
            }
            _ => Ok(Self::Phrase(TextField::Parameter(key.clone()), value.clone())),
        }
    }
}

impl TextField {
    fn of<'a>(&self, table: &'a Table) -> Option<&'a str> {
        match self {
            Self::Member(member) => member(table),
            Self::Parameter(key) => {
                table.definition.parameters.as_ref()?.get(key).map(String::as_str)
            }
        }
    }
}

fn holds_phrase(text: &str, phrase: &str) -> bool {
    let wanted: Vec<_> = words::split(phrase).collect();
    if wanted.is_empty() {
        return text == phrase;
    }
    words::split(text).collect::<Vec<_>>().windows(wanted.len()).any(|run| run == wanted)
}
