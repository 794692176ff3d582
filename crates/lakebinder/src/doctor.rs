//! `lakebinder doctor`.

use anyhow::{Result, ensure};
use lakebinder_aws::shapes::{DoctorReport, DoctorRequest, Finding};

use crate::client::Client;
use crate::output::{Output, counted, show_progress, table};

pub const EXAMPLES: &str = "\
It exits with 1 while a problem is left. Advice does not count.

Examples:
  lakebinder doctor
  lakebinder doctor sales.orders --fix";

#[derive(clap::Args)]
pub struct Options {
    /// The database or table to check [default: the whole catalog]
    #[arg(value_name = "DATABASE[.TABLE]")]
    subject: Option<String>,
    /// Remove partitions whose data is gone, and add those that are missing. No file is touched
    #[arg(long, env = "LAKEBINDER_FIX")]
    fix: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(options: Options) -> Result<()> {
    let client = Client::from_environment()?.with_long_timeout();
    let mut names = options.subject.iter().flat_map(|it| it.splitn(2, '.')).map(String::from);
    let mut request = DoctorRequest {
        database_name: names.next(),
        table_name: names.next(),
        fix: options.fix,
        next_token: None,
    };
    let mut all = DoctorReport::default();
    loop {
        show_progress(&format!("Checked {}", counted(all.tables_checked, "table")));
        let page: DoctorReport = client.call("RunDoctor", &request)?;
        all.tables_checked += page.tables_checked;
        all.findings.extend(page.findings);
        request.next_token = page.next_token;
        if request.next_token.is_none() {
            break;
        }
    }
    show_progress("");
    all.findings.sort_by_key(|it| !it.is_problem);
    let printed = options.output.print(&all, render_text);
    let left = all.findings.iter().filter(|it| it.is_problem && !it.fixed).count();
    ensure!(left == 0, "{} found.", counted(left, "problem"));
    printed
}

fn render_text(all: &DoctorReport) -> String {
    let checked = format!("Checked {}.", counted(all.tables_checked, "table"));
    if all.findings.is_empty() {
        return format!("{checked} There is nothing to report.");
    }
    let row = |it: &Finding| {
        let level = if it.fixed {
            "fixed"
        } else if it.is_problem {
            "problem"
        } else {
            "advice"
        };
        let name = it
            .table_name
            .as_ref()
            .map_or(it.database_name.clone(), |table| format!("{}.{table}", it.database_name));
        [level.into(), name, it.kind.clone(), it.message.clone()]
    };
    let heading = ["", "WHERE", "KIND", "WHAT"].map(String::from);
    format!("{}\n\n{checked}", table([heading].into_iter().chain(all.findings.iter().map(row))))
}
