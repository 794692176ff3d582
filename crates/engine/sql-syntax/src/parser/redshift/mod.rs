//! Redshift's grammar, where it differs from Athena's. Operators and special forms become calls.

mod calls;
mod commands;
mod definitions;
mod expressions;
mod external;
mod grants;
mod queries;
mod types;

use super::{Parser, whole_in};
use crate::Dialect;
use crate::ast::{Expr, ObjectName};
use crate::error::Result;
use crate::lexer::Kind;
use crate::redshift::ParsedCommand;
use crate::types::Type;

pub const RESERVED: &str = "all and any as between both by case cast collate constraint create cross \
    default distinct else end except false fetch for from full group having ilike in inner intersect into is \
    isnull join leading left like limit minus natural not notnull null offset on or order outer qualify right \
    select similar some table then top trailing true union using when where with";

/// What the parser gathers for the statement or the `SELECT` that it is in.
#[derive(Default)]
pub(super) struct Gathered {
    parameter_names: Vec<String>,
    /// The arrays of the functions in a select list that give several rows. `None` outside such a list.
    unnested: Option<Vec<Expr>>,
    top: Option<Expr>,
    /// Whether the table of `SELECT INTO` is temporary, and its name.
    into: Option<(bool, ObjectName)>,
    takes_into: bool,
}

/// Parses statements that are separated by semicolons.
pub fn parse_commands(text: &str) -> Result<Vec<ParsedCommand>> {
    whole_in(Dialect::Redshift, text, |parser| {
        let mut all = Vec::new();
        loop {
            while parser.take(";") {}
            if parser.peek(0).kind == Kind::End {
                return Ok(all);
            }
            let command = parser.command()?;
            all.push(ParsedCommand {
                command,
                parameters: std::mem::take(&mut parser.placeholders),
                parameter_names: std::mem::take(&mut parser.gathered).parameter_names,
            });
            if !parser.sees(";") {
                return Ok(all);
            }
            parser.last_bare_alias = None;
        }
    })
}

pub fn parse_expression(text: &str) -> Result<Expr> {
    whole_in(Dialect::Redshift, text, Parser::expression)
}

pub fn parse_type(text: &str) -> Result<Type> {
    whole_in(Dialect::Redshift, text, Parser::redshift_type)
}
