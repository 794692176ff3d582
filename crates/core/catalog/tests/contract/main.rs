//! What both stores must do alike. It runs on SQLite, or on the PostgreSQL server that
//! `LAKEBINDER_TEST_POSTGRES` names, where it leaves a database for each test.

#![allow(clippy::unwrap_used)]

mod audit;
mod files;
mod filters;
mod fixture;
mod governed;
mod naive_filter;
mod naive_rights;
mod opening;
mod principals;
mod races;
mod rights;
mod search;
mod structure;
mod sweep;
