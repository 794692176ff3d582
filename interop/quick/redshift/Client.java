import java.math.BigDecimal;
import java.sql.*;
import java.util.*;

/** Prints what PostgreSQL's JDBC driver finds. Takes a URL, a user, a password and an empty table. */
public class Client {
    static void print(ResultSet rows, String... columns) throws SQLException {
        List<String> all = new ArrayList<>();
        while (rows.next()) {
            List<String> row = new ArrayList<>();
            for (String column : columns) row.add(String.valueOf(rows.getString(column)));
            all.add(String.join(" ", row));
        }
        System.out.println(String.join(", ", all));
    }

    public static void main(String[] given) throws Exception {
        System.setOut(new java.io.PrintStream(System.out, true, "UTF-8"));
        try (Connection connection = DriverManager.getConnection(given[0], given[1], given[2])) {
            DatabaseMetaData facts = connection.getMetaData();
            print(facts.getCatalogs(), "TABLE_CAT");
            print(facts.getSchemas(null, "sh%"), "TABLE_SCHEM");
            print(facts.getTables(null, "shop", "%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME", "TABLE_TYPE", "REMARKS");
            print(facts.getColumns(null, "shop", "people", "%"), "COLUMN_NAME", "TYPE_NAME", "COLUMN_SIZE", "IS_NULLABLE");
            print(facts.getPrimaryKeys(null, "shop", "people"), "COLUMN_NAME", "KEY_SEQ", "PK_NAME");
            print(facts.getImportedKeys(null, "shop", "visits"), "PKTABLE_NAME", "PKCOLUMN_NAME", "FKCOLUMN_NAME");
            print(facts.getIndexInfo(null, "shop", "visits", true, true), "COLUMN_NAME");
            System.out.println(facts.getTypeInfo().next() && connection.isValid(30) && !facts.getSQLKeywords().isEmpty());

            connection.setAutoCommit(false);
            PreparedStatement insert = connection.prepareStatement("INSERT INTO " + given[3] + " (n, c7, c9, c11, c8) VALUES (?, ?, ?, ?, ?)");
            for (int n = 0; n < 8; n++) {
                insert.setInt(1, n);
                insert.setBigDecimal(2, new BigDecimal(n + ".25"));
                insert.setDate(3, java.sql.Date.valueOf("2024-02-29"));
                insert.setTimestamp(4, Timestamp.valueOf("2024-02-29 01:02:03"));
                insert.setString(5, "\u00e9" + n);
                insert.addBatch();
            }
            insert.executeBatch();
            connection.commit();
            // From the fifth run on, the driver names the statement and asks for binary values.
            PreparedStatement select = connection.prepareStatement("SELECT n, c7, c9, c11, c8 FROM " + given[3] + " WHERE n = ?");
            for (int n = 0; n < 8; n++) {
                select.setLong(1, n);
                ResultSet row = select.executeQuery();
                row.next();
                System.out.println(row.getInt(1) + " " + row.getBigDecimal(2) + " " + row.getDate(3) + " " + row.getTimestamp(4) + " " + row.getString(5));
            }
            Statement statement = connection.createStatement();
            statement.setFetchSize(64);
            long sum = 0;
            for (ResultSet rows = statement.executeQuery("SELECT * FROM generate_series(1, 1000)"); rows.next(); ) sum += rows.getLong(1);
            System.out.println(sum);
            try {
                statement.executeQuery("SELECT 1 / 0");
            } catch (SQLException error) {
                System.out.println(error.getSQLState());
            }
        }
    }
}
