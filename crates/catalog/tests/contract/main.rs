//! What both stores must do alike. It runs on SQLite, or on the PostgreSQL server that
//! `LAKEBINDER_TEST_POSTGRES` names, where it leaves a database for each test.

#![allow(clippy::unwrap_used)]

mod audit;
mod filters;
mod fixture;
mod naive_filter;
mod opening;
mod races;
mod search;
mod upkeep;
