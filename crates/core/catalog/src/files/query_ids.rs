//! A query's id holds two signatures: that it is one, and whose. The names of its files start with
//! it, so they stay that principal's even after the query is forgotten.

use std::fmt;

use lakebinder_model::{Location, Principal, Result};
use lakebinder_store::MasterKey;

const LENGTH: usize = 36;
/// Where the signatures start, in the text of a UUID. They have 4 and 5 bytes.
const OF_SERVER: usize = 16;
const OF_OWNER: usize = 26;
/// After the id, these mark rows that were written under the query's output location.
pub const UNLOADED_AS_RESULT: &str = "-result";
pub const TABLE_AS_RESULT: &str = "-table";

pub(crate) struct QueryIds(MasterKey);

/// What a file is to some principal.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ResultFile {
    No,
    Own,
    OfAnother,
    /// Of another's CTAS or `INSERT`. Whoever may read the table may have it.
    RowsOfAnother,
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

impl QueryIds {
    pub fn new(master: &MasterKey) -> Result<Self> {
        MasterKey::parse(&hex(&master.sign(b"query ids", &[]))).map(Self)
    }

    fn digest(&self, purpose: &str, text: &str) -> String {
        hex(&self.0.sign(format!("{purpose}\0{text}").as_bytes(), &[]))
    }

    /// The sessions of a role are one principal, unless tags or session policies give them different rights.
    pub fn owner_of(&self, principal: &Principal) -> String {
        let who = principal
            .holder()
            .map_or_else(|| principal.arn(), |holder| holder.identity.unique_id());
        let limits = principal.session().map(|it| {
            let tags = it.tags.iter().flat_map(|(key, value)| [key, value]);
            let parts = it.policy.iter().chain(&it.policy_arns).chain(tags);
            parts.map(|part| format!("{}:{part}", part.len())).collect::<String>()
        });
        format!("{who}/{}", &self.digest("limits of a session", &limits.unwrap_or_default())[..32])
    }

    /// Keeps the start of `id`.
    pub fn signed(&self, id: &str, owner: &str) -> String {
        let start = id.get(..OF_SERVER).unwrap_or_default();
        let (server, owner) = (self.digest("query", start), self.digest(owner, start));
        format!("{start}{}-{}-{}{}", &server[..2], &server[2..6], &server[6..8], &owner[..10])
    }

    /// Also looks at its folders, since a CTAS without a location of its own gets one that is named by its id.
    pub fn result_at(&self, file: &Location, principal: &Principal) -> ResultFile {
        let is_id = |name: &str| {
            name.len() == LENGTH && self.result_file(name, principal) != ResultFile::No
        };
        match self.result_file(file.name(), principal) {
            ResultFile::No if file.as_str().split('/').any(is_id) => ResultFile::RowsOfAnother,
            by_name => by_name,
        }
    }

    pub fn result_file(&self, name: &str, principal: &Principal) -> ResultFile {
        let has_form =
            |id: &str| id.is_ascii() && id.match_indices('-').map(|it| it.0).eq([8, 13, 18, 23]);
        let Some((id, rest)) = name.split_at_checked(LENGTH).filter(|(id, _)| has_form(id)) else {
            return ResultFile::No;
        };
        let (own, is_of_table) =
            (self.signed(id, &self.owner_of(principal)), rest.starts_with(TABLE_AS_RESULT));
        let is_elsewhere =
            rest.strip_prefix('-').is_some_and(|it| it.starts_with(|it: char| it.is_ascii_digit()));
        if is_elsewhere || own[..OF_OWNER] != id[..OF_OWNER] {
            ResultFile::No
        } else if own == id {
            ResultFile::Own
        } else if is_of_table {
            ResultFile::RowsOfAnother
        } else {
            ResultFile::OfAnother
        }
    }
}

impl crate::System {
    /// What the names of the files that are merged from `inputs` must start with, to stay as closed as those are.
    pub fn merged_file_prefix<'a>(
        &self,
        principal: &Principal,
        mut inputs: impl Iterator<Item = &'a str>,
    ) -> Result<String> {
        let (ids, id) = (&self.query_ids, crate::ids::new_uuid()?);
        if inputs.all(|name| ids.result_file(name, principal) == ResultFile::No) {
            return Ok(id);
        }
        Ok(ids.signed(&id, &ids.owner_of(principal)) + TABLE_AS_RESULT)
    }
}

impl fmt::Debug for QueryIds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("QueryIds")
    }
}
