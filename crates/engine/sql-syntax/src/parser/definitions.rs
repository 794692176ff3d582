//! Hive's statements that define databases, tables and partitions.

use lakebinder_model::{Column, Layout, Properties, SerDe};

use super::Parser;
use crate::ast::*;
use crate::error::{At, Result, unsupported};
use crate::file_format::FileFormat;
use crate::lexer::Kind;

impl Parser<'_> {
    pub(super) fn create_database(&mut self) -> Result<Statement> {
        Ok(Statement::CreateDatabase {
            if_not_exists: self.take("if not exists"),
            name: self.hive_name()?,
            comment: self.after("comment", Self::string)?,
            location: self.after("location", Self::string)?,
            properties: self.after("with dbproperties", Self::properties)?.unwrap_or_default(),
        })
    }

    pub(super) fn create_table(&mut self) -> Result<CreateTable> {
        let (if_not_exists, name) = (self.take("if not exists"), self.hive_name()?);
        if self.sees("like") {
            return unsupported("CREATE TABLE LIKE").at(self.at());
        }
        let columns = self.sees("(").then(|| self.columns()).transpose()?;
        let comment = self.after("comment", Self::string)?;
        let keys = self.after("partitioned by", Self::columns)?.unwrap_or_default();
        let buckets = self.after("clustered by", |parser| {
            let columns = parser.enclosed_list(Self::lower_word)?;
            parser.expect("into")?;
            let count = parser.integer()?;
            parser.expect("buckets").map(|()| (columns, count))
        })?;
        let (library, parameters) = self.row_format()?;
        let mut layout =
            self.after("stored as", Self::stored_as)?.unwrap_or(FileFormat::Text.layout());
        let serde = layout.serde_info.get_or_insert_with(SerDe::default);
        serde.serialization_library = library.or(serde.serialization_library.take());
        serde.parameters.get_or_insert_default().extend(parameters);
        layout.columns = columns;
        if let Some((columns, count)) = buckets {
            (layout.bucket_columns, layout.number_of_buckets) = (Some(columns), count);
        }
        let location = self.after("location", Self::string)?;
        let words = if self.is_redshift() { "table properties" } else { "tblproperties" };
        let properties = self.after(words, Self::properties)?.unwrap_or_default();
        Ok(CreateTable { name, if_not_exists, comment, keys, layout, location, properties })
    }

    fn row_format(&mut self) -> Result<(Option<String>, Properties)> {
        let library = self.after("row format serde", Self::string)?;
        let mut parameters = Properties::new();
        if self.take("row format delimited") {
            for (words, key) in [
                ("fields terminated by", "field.delim"),
                ("escaped by", "escape.delim"),
                ("collection items terminated by", "collection.delim"),
                ("map keys terminated by", "mapkey.delim"),
                ("lines terminated by", "line.delim"),
                ("null defined as", "serialization.null.format"),
            ] {
                parameters
                    .extend(self.after(words, Self::string)?.map(|value| (key.into(), value)));
            }
            let delimiter = parameters.get("field.delim").cloned();
            parameters.extend(delimiter.map(|it| ("serialization.format".into(), it)));
        }
        parameters
            .extend(self.after("with serdeproperties", Self::properties)?.unwrap_or_default());
        Ok((library, parameters))
    }

    fn stored_as(&mut self) -> Result<Layout> {
        let at = self.at();
        let Some(input) = self.after("inputformat", Self::string)? else {
            return FileFormat::named(&self.lower_word()?).map(FileFormat::layout).at(at);
        };
        self.expect("outputformat")?;
        Ok(Layout {
            input_format: Some(input),
            output_format: Some(self.string()?),
            ..FileFormat::Text.layout()
        })
    }

    fn columns(&mut self) -> Result<Vec<Column>> {
        self.enclosed_list(Self::column)
    }

    fn column(&mut self) -> Result<Column> {
        let (name, kind) = (self.lower_word()?, self.hive_type()?);
        Ok(Column {
            name,
            r#type: Some(kind),
            comment: self.after("comment", Self::string)?,
            parameters: None,
        })
    }

    pub(super) fn properties(&mut self) -> Result<Properties> {
        let pairs = self.enclosed_list(|parser| {
            let key = parser.string()?;
            parser.expect("=")?;
            Ok((key, parser.constant()?))
        })?;
        Ok(pairs.into_iter().collect())
    }

    /// Parses a literal of any type, and returns it as text.
    fn constant(&mut self) -> Result<String> {
        if let Some(truth) = self.take_any(&["true", "false"]) {
            return Ok(truth.to_owned());
        }
        let sign = self.take_any(&["-"]).unwrap_or_default();
        if self.peek(0).kind == Kind::Number || !sign.is_empty() {
            self.integer::<f64>()?;
            return Ok(format!("{sign}{}", self.previous().written));
        }
        self.take_any(&["date", "timestamp"]);
        self.string()
    }

    fn partition(&mut self) -> Result<PartitionSpec> {
        self.expect("partition")?;
        self.enclosed_list(|parser| {
            let key = parser.lower_word()?;
            parser.expect("=")?;
            Ok((key, parser.constant()?))
        })
    }

    pub(super) fn optional_partition(&mut self) -> Result<Option<PartitionSpec>> {
        self.sees("partition (").then(|| self.partition()).transpose()
    }

    pub(super) fn alter(&mut self) -> Result<Statement> {
        let is_table = self.expect_any(&["table", "database", "schema"])? == "table";
        let name = self.hive_name()?;
        if is_table {
            return Ok(Statement::AlterTable(name, self.alteration()?));
        }
        self.expect("set dbproperties")?;
        Ok(Statement::AlterDatabase(name, self.properties()?))
    }

    pub(super) fn alteration(&mut self) -> Result<AlterTableAction> {
        let (partition, at) = (self.optional_partition()?, self.at());
        if let Some(partition) = partition.clone().filter(|_| self.take("rename to")) {
            return Ok(AlterTableAction::RenamePartition(partition, self.partition()?));
        }
        if partition.is_none() && self.take("rename to") {
            return self.hive_name().map(AlterTableAction::Rename);
        } else if partition.is_none() && self.take("drop column") {
            return Ok(AlterTableAction::Columns(None, ColumnChange::Drop(self.lower_word()?)));
        }
        let refused = ["rename", "drop column", "set fileformat"];
        if let Some(words) = self.take_any(&refused) {
            return unsupported(format!("ALTER TABLE {}", words.to_uppercase())).at(at);
        }
        let forms = [
            "set location",
            "add columns",
            "replace columns",
            "change",
            "set serdeproperties",
            "set serde",
            "set tblproperties",
            "unset tblproperties",
            "add",
            "drop",
        ];
        Ok(match self.expect_any(if partition.is_some() { &forms[..6] } else { &forms })? {
            "set location" => AlterTableAction::SetLocation(partition, self.string()?),
            "set serdeproperties" => AlterTableAction::SetSerDe {
                partition,
                library: None,
                properties: self.properties()?,
            },
            "set serde" => AlterTableAction::SetSerDe {
                partition,
                library: Some(self.string()?),
                properties: self
                    .after("with serdeproperties", Self::properties)?
                    .unwrap_or_default(),
            },
            "add columns" => {
                AlterTableAction::Columns(partition, ColumnChange::Add(self.columns()?))
            }
            "replace columns" => {
                AlterTableAction::Columns(partition, ColumnChange::Replace(self.columns()?))
            }
            "change" => {
                self.take("column");
                let (old, new) = (self.lower_word()?, self.column()?);
                let after = match self.take("first") {
                    true => Some(None),
                    false => self.after("after", Self::lower_word)?.map(Some),
                };
                AlterTableAction::Columns(partition, ColumnChange::Change { old, new, after })
            }
            "set tblproperties" => AlterTableAction::SetProperties(self.properties()?),
            "unset tblproperties" => AlterTableAction::UnsetProperties {
                if_exists: self.take("if exists"),
                keys: self.enclosed_list(Self::string)?,
            },
            "add" => {
                let (if_not_exists, mut partitions) = (self.take("if not exists"), Vec::new());
                while partitions.is_empty() || self.take(",") || self.sees("partition") {
                    partitions.push((self.partition()?, self.after("location", Self::string)?));
                }
                AlterTableAction::AddPartitions { if_not_exists, partitions }
            }
            _ => AlterTableAction::DropPartitions {
                if_exists: self.take("if exists"),
                partitions: self.list(|parser| {
                    parser.expect("partition")?;
                    parser.enclosed_list(|parser| {
                        let key = parser.lower_word()?;
                        let comparison =
                            parser.comparison().map_or_else(|| parser.mismatch("'='"), Ok)?;
                        Ok((key, comparison, parser.constant()?))
                    })
                })?,
            },
        })
    }

    pub(super) fn drop(&mut self) -> Result<Statement> {
        let kind = self.expect_any(&["table", "view", "database", "schema"])?;
        let (if_exists, name) = (self.take("if exists"), self.hive_name()?);
        if let "table" | "view" = kind {
            return Ok(Statement::Drop { name, is_view: kind == "view", if_exists });
        }
        let cascades = self.take_any(&["cascade", "restrict"]) == Some("cascade");
        Ok(Statement::DropDatabase { name, if_exists, cascades })
    }
}
