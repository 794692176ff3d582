Description: A two-dialect view in the central catalog, which the producer's role keeps as code.
Parameters:
  Filter:
    Type: String
    Default: amount > 0
Resources:
  View:
    Type: AWS::Glue::Table
    Properties:
      CatalogId: !Ref AWS::AccountId
      DatabaseName: rl_bank_iceberg
      TableInput:
        Name: large_payments
        StorageDescriptor:
          Columns:
            - {Name: transaction_id, Type: bigint}
            - {Name: city, Type: string}
        ViewDefinition:
          Definer: !Sub arn:aws:iam::${AWS::AccountId}:role/Data-Analyst
          IsProtected: true
          SubObjects:
            - !Sub arn:aws:glue:${AWS::Region}:111111111111:table/bankdata_icebergdb/transaction_table2
          Representations:
            - Dialect: SPARK
              DialectVersion: "1.0"
              ViewOriginalText: !Sub SELECT transaction_id, city FROM bankdata_icebergdb.transaction_table2 WHERE ${Filter}
              ViewExpandedText: !Sub SELECT transaction_id, city FROM bankdata_icebergdb.transaction_table2 WHERE ${Filter}
            - Dialect: ATHENA
              DialectVersion: "3"
              ViewOriginalText: !Sub SELECT transaction_id, city FROM bankdata_icebergdb.transaction_table2 WHERE ${Filter}
              ValidationConnection: view-validation
Outputs:
  View:
    Value: !Ref View
