use lakebinder_catalog::Catalog;
use lakebinder_model::{
    BinaryStatistics, BooleanStatistics, Caller, ColumnStatistics, RangeStatistics, Result,
    ScaledNumber, StatisticsData, StringStatistics, TableRef, Timestamp,
};

use super::convert::{Convert, conversions};
use super::{Done, error_detail, failures, table_of, wire};

type Dates = RangeStatistics<Timestamp>;
type Decimals = RangeStatistics<ScaledNumber>;
type Doubles = RangeStatistics<f64>;
type Longs = RangeStatistics<i64>;

conversions! {
    wire::BooleanColumnStatisticsData = BooleanStatistics { number_of_trues, number_of_falses, number_of_nulls }
    wire::DateColumnStatisticsData = Dates { minimum_value, maximum_value, number_of_nulls, number_of_distinct_values }
    wire::DecimalColumnStatisticsData = Decimals { minimum_value, maximum_value, number_of_nulls, number_of_distinct_values }
    wire::DoubleColumnStatisticsData = Doubles { minimum_value, maximum_value, number_of_nulls, number_of_distinct_values }
    wire::LongColumnStatisticsData = Longs { minimum_value, maximum_value, number_of_nulls, number_of_distinct_values }
    wire::StringColumnStatisticsData = StringStatistics { maximum_length, average_length, number_of_nulls, number_of_distinct_values }
    wire::BinaryColumnStatisticsData = BinaryStatistics { maximum_length, average_length, number_of_nulls }
    wire::DecimalNumber = ScaledNumber { unscaled_value, scale }
}

pub(super) fn get_for_table(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetColumnStatisticsForTableRequest,
) -> Result<wire::GetColumnStatisticsForTableResponse> {
    let (found, errors) = split(
        catalog.partitions().get_statistics(
            caller,
            &table_of!(request)?,
            None,
            &request.column_names,
        )?,
        request.column_names,
    );
    Ok(wire::GetColumnStatisticsForTableResponse {
        column_statistics_list: Some(found),
        errors: Some(errors),
    })
}

pub(super) fn get_for_partition(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetColumnStatisticsForPartitionRequest,
) -> Result<wire::GetColumnStatisticsForPartitionResponse> {
    let outcomes = catalog.partitions().get_statistics(
        caller,
        &table_of!(request)?,
        Some(&request.partition_values),
        &request.column_names,
    )?;
    let (found, errors) = split(outcomes, request.column_names);
    Ok(wire::GetColumnStatisticsForPartitionResponse {
        column_statistics_list: Some(found),
        errors: Some(errors),
    })
}

pub(super) fn update_for_table(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::UpdateColumnStatisticsForTableRequest,
) -> Result<wire::UpdateColumnStatisticsForTableResponse> {
    let errors = update(
        catalog,
        caller,
        &table_of!(request)?,
        None,
        request.column_statistics_list.convert(),
    )?;
    Ok(wire::UpdateColumnStatisticsForTableResponse { errors: Some(errors) })
}

pub(super) fn update_for_partition(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::UpdateColumnStatisticsForPartitionRequest,
) -> Result<wire::UpdateColumnStatisticsForPartitionResponse> {
    let errors = update(
        catalog,
        caller,
        &table_of!(request)?,
        Some(&request.partition_values),
        request.column_statistics_list.convert(),
    )?;
    Ok(wire::UpdateColumnStatisticsForPartitionResponse { errors: Some(errors) })
}

pub(super) fn delete_for_table(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeleteColumnStatisticsForTableRequest,
) -> Result<Done> {
    catalog.partitions().delete_statistics(
        caller,
        &table_of!(request)?,
        None,
        &request.column_name,
    )?;
    Ok(Done {})
}

pub(super) fn delete_for_partition(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeleteColumnStatisticsForPartitionRequest,
) -> Result<Done> {
    catalog.partitions().delete_statistics(
        caller,
        &table_of!(request)?,
        Some(&request.partition_values),
        &request.column_name,
    )?;
    Ok(Done {})
}

fn split(
    outcomes: Vec<Result<ColumnStatistics>>,
    columns: Vec<String>,
) -> (Vec<wire::ColumnStatistics>, Vec<wire::ColumnError>) {
    let (mut found, mut errors) = (Vec::new(), Vec::new());
    for (outcome, column) in outcomes.into_iter().zip(columns) {
        match outcome {
            Ok(statistics) => found.push(statistics.convert()),
            Err(error) => errors.push(wire::ColumnError {
                column_name: Some(column),
                error: Some(error_detail(&error)),
            }),
        }
    }
    (found, errors)
}

fn update(
    catalog: &Catalog,
    caller: &Caller,
    at: &TableRef,
    partition: Option<&[String]>,
    all: Vec<ColumnStatistics>,
) -> Result<Vec<wire::ColumnStatisticsError>> {
    let outcomes = catalog.partitions().update_statistics(caller, at, partition, &all)?;
    let errors = failures(all, outcomes).map(|(statistics, error)| wire::ColumnStatisticsError {
        column_statistics: Some(statistics.convert()),
        error: Some(error),
    });
    Ok(errors.collect())
}

impl Convert<ColumnStatistics> for wire::ColumnStatistics {
    fn convert(self) -> ColumnStatistics {
        let Self { column_name, column_type, analyzed_time, statistics_data: data } = self;
        let data = StatisticsData {
            kind: data.r#type,
            boolean: data.boolean_column_statistics_data.convert(),
            date: data.date_column_statistics_data.convert(),
            decimal: data.decimal_column_statistics_data.convert(),
            double: data.double_column_statistics_data.convert(),
            long: data.long_column_statistics_data.convert(),
            string: data.string_column_statistics_data.convert(),
            binary: data.binary_column_statistics_data.convert(),
        };
        ColumnStatistics {
            column_name,
            column_type,
            analyzed_time: analyzed_time.convert(),
            data,
            hive: None,
        }
    }
}

impl Convert<wire::ColumnStatistics> for ColumnStatistics {
    fn convert(self) -> wire::ColumnStatistics {
        let Self { column_name, column_type, analyzed_time, data, hive: _ } = self;
        let statistics_data = wire::ColumnStatisticsData {
            r#type: data.kind,
            boolean_column_statistics_data: data.boolean.convert(),
            date_column_statistics_data: data.date.convert(),
            decimal_column_statistics_data: data.decimal.convert(),
            double_column_statistics_data: data.double.convert(),
            long_column_statistics_data: data.long.convert(),
            string_column_statistics_data: data.string.convert(),
            binary_column_statistics_data: data.binary.convert(),
        };
        wire::ColumnStatistics {
            column_name,
            column_type,
            analyzed_time: analyzed_time.convert(),
            statistics_data,
        }
    }
}
