-- An XML table, defined as a crawler defines it.
@database db

@file db/books/a.xml
<?xml version="1.0"?>
<shelf>
  <book id="1"><title>Tea &amp; Jam</title><tag>food</tag><tag>drink</tag><size><pages>90</pages></size></book>
  <note>This is not a row.</note>
  <book id="2"><title><![CDATA[a < b]]></title><tag>maths</tag></book>
</shelf>

@call glue:CreateTable
{"DatabaseName": "db", "TableInput": {"Name": "books",
 "Parameters": {"classification": "xml", "rowTag": "book", "lakebinder.xml.names": "{\"id\": \"@id\"}"},
 "StorageDescriptor": {"Location": "${lake}/db/books", "SerdeInfo": {"Parameters": {"rowTag": "book"}}, "Columns": [
   {"Name": "id", "Type": "bigint"}, {"Name": "title", "Type": "string"},
   {"Name": "tag", "Type": "array<string>"}, {"Name": "size", "Type": "struct<pages:bigint>"}]}}}

SELECT id, title, tag, size.pages FROM books
----
bigint, varchar, array, bigint
|1|Tea & Jam|[food, drink]|90|
|2|a < b|[maths]|NULL|

@file db/books/b.xml
<shelf><book id="three"><title>Pots</title></book></shelf>

SELECT id FROM books
----
! HIVE_BAD_DATA
~ ${lake}/db/books/b.xml
