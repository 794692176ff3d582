use crate::Timestamp;

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnStatistics {
    pub column_name: String,
    pub column_type: String,
    pub analyzed_time: Timestamp,
    pub data: StatisticsData,
    pub hive: Option<HiveStatistics>,
}

/// Hive statistics that Glue's API has no field for.
#[derive(Clone, Debug, PartialEq)]
pub struct HiveStatistics {
    /// A sketch of the distinct values.
    pub sketch: Option<Box<[u8]>>,
    /// The `LONG` bounds were sent as timestamps, in seconds.
    pub is_of_timestamps: bool,
}

/// `kind` names the member that counts; any others that were sent are kept too.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StatisticsData {
    pub kind: String,
    pub boolean: Option<BooleanStatistics>,
    pub date: Option<RangeStatistics<Timestamp>>,
    pub decimal: Option<RangeStatistics<ScaledNumber>>,
    pub double: Option<RangeStatistics<f64>>,
    pub long: Option<RangeStatistics<i64>>,
    pub string: Option<StringStatistics>,
    pub binary: Option<BinaryStatistics>,
}

impl StatisticsData {
    pub fn has_data_of_its_kind(&self) -> bool {
        match self.kind.as_str() {
            "BOOLEAN" => self.boolean.is_some(),
            "DATE" => self.date.is_some(),
            "DECIMAL" => self.decimal.is_some(),
            "DOUBLE" => self.double.is_some(),
            "LONG" => self.long.is_some(),
            "STRING" => self.string.is_some(),
            "BINARY" => self.binary.is_some(),
            _ => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct BooleanStatistics {
    pub number_of_trues: i64,
    pub number_of_falses: i64,
    pub number_of_nulls: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RangeStatistics<T> {
    pub minimum_value: Option<T>,
    pub maximum_value: Option<T>,
    pub number_of_nulls: i64,
    pub number_of_distinct_values: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StringStatistics {
    pub maximum_length: i64,
    pub average_length: f64,
    pub number_of_nulls: i64,
    pub number_of_distinct_values: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BinaryStatistics {
    pub maximum_length: i64,
    pub average_length: f64,
    pub number_of_nulls: i64,
}

/// A decimal as a big-endian two's-complement integer and a scale.
#[derive(Clone, Debug, PartialEq)]
pub struct ScaledNumber {
    pub unscaled_value: Box<[u8]>,
    pub scale: i32,
}

impl Default for ScaledNumber {
    fn default() -> Self {
        Self { unscaled_value: Box::new([0]), scale: 0 }
    }
}
