//! `lakebinder crawl`.

mod report;

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Result, bail};
use lakebinder_aws::shapes::{Crawl, CrawlRequest, StartCrawlRequest};
use lakebinder_model::Location;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use crate::client::Client;
use crate::output::{Output, printable, show_progress};
use crate::serve::location;

const FIRST_POLL_INTERVAL: Duration = Duration::from_millis(20);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(250);
const BAR_WIDTH: i64 = 30;

pub const EXAMPLES: &str = "\
The server does the crawl, with your rights, so PATH must be under one of its --lake roots.

Examples:
  lakebinder crawl ./lake/raw --database raw --dry-run
  lakebinder crawl --crawler nightly";

#[derive(clap::Args)]
pub struct Options {
    /// Folders or s3:// prefixes
    #[arg(value_name = "PATH", value_parser = location, required_unless_present = "crawler", requires = "database")]
    paths: Vec<Location>,
    /// The target database, which is created if it does not exist
    #[arg(long, value_name = "NAME")]
    database: Option<String>,
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// A prefix for the names of new tables
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,
    /// Exclude paths that match this glob, relative to PATH
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Try this custom classifier first
    #[arg(long, value_name = "NAME")]
    classifier: Vec<String>,
    /// Make each folder at this depth one table. The bucket, or the first folder from /, is 1
    #[arg(long, value_name = "DEPTH")]
    table_level: Option<NonZeroUsize>,
    /// Join folders of one format into a table, whatever their columns
    #[arg(long)]
    combine: bool,
    /// Return dates in SQL as they are written, instead of converting them to ISO format
    #[arg(long)]
    keep_dates: bool,
    /// How to read a date such as 01/02/2024 when a column's values are ambiguous
    #[arg(long, value_name = "ORDER", value_parser = ["DMY", "MDY"])]
    date_order: Option<String>,
    /// The decimal separator to assume when a file's numbers are ambiguous
    #[arg(long, value_name = "CHARACTER", value_parser = [".", ","])]
    decimal_separator: Option<String>,
    /// The encoding of text that is not UTF-8, such as windows-1250. By default it is detected
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Show this crawler's latest crawl instead of starting one
    #[arg(long, value_name = "NAME")]
    #[arg(conflicts_with_all = ["paths", "database", "dry_run", "prefix", "exclude", "classifier", "table_level", "combine"])]
    #[arg(conflicts_with_all = ["keep_dates", "date_order", "decimal_separator", "encoding"])]
    crawler: Option<String>,
    #[command(flatten)]
    output: Output,
}

pub fn run(options: Options) -> Result<()> {
    let client = Client::from_environment()?;
    let which = match &options.crawler {
        Some(name) => CrawlRequest { crawler_name: Some(name.clone()), ..CrawlRequest::default() },
        None => client.call("StartCrawl", &options.request())?,
    };
    let crawl = follow(&client, &which)?;
    options.output.print(&crawl, |crawl| report::render_text(crawl, options.dry_run))?;
    match crawl.state.as_str() {
        "COMPLETED" => Ok(()),
        "STOPPED" => bail!("The crawl was stopped. No table is half written."),
        _ => bail!("The crawl failed: {}", printable(&crawl.error_message.unwrap_or_default())),
    }
}

impl Options {
    fn request(&self) -> StartCrawlRequest {
        let policy = self.combine.then_some("CombineCompatibleSchemas");
        let grouping =
            json!({ "TableLevelConfiguration": self.table_level, "TableGroupingPolicy": policy });
        let text_files = json!({
            "ConvertDates": !self.keep_dates,
            "DateOrder": self.date_order,
            "DecimalSeparator": self.decimal_separator,
            "Encoding": self.encoding,
        });
        StartCrawlRequest {
            paths: self.paths.iter().map(Location::to_string).collect(),
            database_name: self.database.clone().unwrap_or_default(),
            exclusions: self.exclude.clone(),
            classifiers: self.classifier.clone(),
            table_prefix: self.prefix.clone(),
            configuration: Some(
                json!({ "Grouping": grouping, "TextFiles": text_files }).to_string(),
            ),
            dry_run: self.dry_run,
        }
    }
}

/// Shows progress until the crawl ends. Ctrl-C stops a crawl that this command started; a second one just leaves.
fn follow(client: &Client, which: &CrawlRequest) -> Result<Crawl> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut interrupts = runtime.block_on(async { signal(SignalKind::interrupt()) })?;
    let (mut pause, mut may_stop) = (FIRST_POLL_INTERVAL, which.handle.is_some());
    loop {
        let crawl: Crawl = client.call("GetCrawl", which)?;
        if crawl.state != "RUNNING" {
            show_progress("");
            return Ok(crawl);
        }
        show_progress(&progress(&crawl));
        if runtime.block_on(async { tokio::time::timeout(pause, interrupts.recv()).await }).is_ok()
        {
            if !std::mem::take(&mut may_stop) {
                show_progress("");
                bail!("The crawl is still running on the server.");
            }
            client.call::<IgnoredAny>("StopCrawl", which)?;
        }
        pause = (pause * 3 / 2).min(MAX_POLL_INTERVAL);
    }
}

fn progress(crawl: &Crawl) -> String {
    if crawl.files_to_read == 0 {
        return format!("Listing: {} folders", crawl.folders_listed);
    }
    let done = (crawl.files_read * BAR_WIDTH / crawl.files_to_read).clamp(0, BAR_WIDTH);
    let bar = "#".repeat(done as usize) + &"-".repeat((BAR_WIDTH - done) as usize);
    format!("[{bar}] {} of {} files", crawl.files_read, crawl.files_to_read)
}
