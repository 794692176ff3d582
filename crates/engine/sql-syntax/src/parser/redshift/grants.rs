//! GRANT and REVOKE.

use lakebinder_model::redshift::Privileges;

use crate::error::{At, Result, unsupported};
use crate::parser::Parser;
use crate::redshift::{Grant, Granted};

impl Parser<'_> {
    pub(super) fn grant(&mut self, is_revoke: bool) -> Result<Grant> {
        let one = |parser: &mut Self| {
            let word = parser.expect_any(&Privileges::NAMES)?;
            if parser.sees("(") {
                return unsupported("A grant on columns of a native table").at(parser.at());
            }
            Ok(Privileges::named(word))
        };
        let privileges = match self.take_any(&["all privileges", "all"]) {
            Some(_) => None,
            None => Some(self.list(one)?.into_iter().fold(Privileges::NONE, |all, it| all | it)),
        };
        self.expect("on")?;
        let at = self.at();
        let on = match self.take_any(&[
            "schema",
            "all tables in schema",
            "table",
            "database",
            "external",
        ]) {
            Some("schema") => Granted::Schemas(self.list(Self::schema_name)?),
            Some("all tables in schema") => Granted::AllRelationsIn(self.list(Self::schema_name)?),
            Some("database") => return unsupported("A grant on a database").at(at),
            Some("external") => {
                return unsupported(
                    "A Lake Formation grant in SQL, rather than by GrantPermissions,",
                )
                .at(at);
            }
            _ => Granted::Relations(self.list(Self::object_name)?),
        };
        self.expect(if is_revoke { "from" } else { "to" })?;
        let grantees = self.list(|parser| {
            if (parser.sees("group") || parser.sees("role")) && parser.sees_identifier(1) {
                return unsupported("A grant to a group or a database role").at(parser.at());
            }
            (!parser.take("public")).then(|| parser.lower_word()).transpose()
        })?;
        if self.sees("with grant option") {
            return unsupported("WITH GRANT OPTION").at(self.at());
        }
        self.take_any(&["cascade", "restrict"]);
        Ok(Grant { is_revoke, privileges, on, grantees })
    }
}
