package ddl_test

import (
	"strings"
	"testing"

	"github.com/redoflow/redoflow/services/capture/ddl"
)

func TestDefaultsFillOldRowsOnlyIfTheirTextTellsTheValue(t *testing.T) {
	const unknown = "?"
	for column, want := range map[string]string{
		"number default 0 not null":                               "0",
		"number(5,2) default ((-1.005))":                          "-1.01",
		"number default 100.":                                     "100",
		"number default 60 * /* an hour */ 60":                    "3600",
		"number default on null '12'":                             "12",
		"binary_double default 1.5d":                              "1.5",
		"varchar2(1) default 0":                                   "0",
		"varchar2(9) default 'it''s'":                             "it's",
		"nvarchar2(9) default n'无' || q'[']'":                     "无'",
		"varchar2(9) default ''":                                  "",
		"char(4) default '无'":                                     "无  ",
		"char(4 char) default '无'":                                "无   ",
		"clob default 'none'":                                     "none",
		"clob default empty_clob()":                               "",
		"raw(2) default hextoraw('0aff')":                         "0AFF",
		"boolean default false":                                   "FALSE",
		"date default null":                                       "",
		"date default date '2020-02-29' + 1":                      "2020-03-01 00:00:00",
		"date default to_date('31.12.9999', 'dd.mm.yyyy')":        "9999-12-31 00:00:00",
		"date default '2020-01-02'":                               "2020-01-02 00:00:00",
		"timestamp(1) default timestamp '2020-01-01 00:00:00.26'": "2020-01-01 00:00:00.3",
		"timestamp with time zone default timestamp '2020-01-01 08:00:00 +08:00'":       "2020-01-01 08:00:00 +08:00",
		"timestamp with local time zone default timestamp '2020-01-01 08:00:00 +08:00'": "2020-01-01 00:00:00",
		"interval day to second default interval '90' minute":                           "+0 01:30:00",

		"char(2) default 'a';;alter table t modify b char(3)":         "a  ",
		"char(2) default 'a';;alter table t modify b varchar2(3)":     "a ",
		"varchar2(2) default 'a';;alter table t modify b default 'z'": "a",
		"varchar2(2) default 'a';;alter table t modify b number":      "",
		"number(3) default 500;;alter table t modify b number(2)":     "",

		"date default sysdate":                                                         unknown,
		"date default trunc(sysdate)":                                                  unknown,
		"date default '01-02-03'":                                                      unknown,
		"date default to_date('01-02-03')":                                             unknown,
		"date default to_date('12:00', 'hh24:mi')":                                     unknown,
		"varchar2(30) default date '2020-01-01'":                                       unknown,
		"varchar2(30) default user":                                                    unknown,
		"raw(16) default sys_guid()":                                                   unknown,
		"number default s.nextval":                                                     unknown,
		"timestamp with time zone default timestamp '2020-01-01 08:00:00'":             unknown,
		"timestamp with time zone default to_timestamp_tz('2020-01-01', 'yyyy-mm-dd')": unknown,
	} {
		catalog := ddl.NewCatalog("ZHS16GBK", nil)
		must(t, catalog.LoadScript(baseSchema))
		effects := apply(catalog, "alter table t add b "+column)
		got := catalog.Definition(app("T")).Columns[2].Fill.String()
		if strings.Contains(effects, "rows changed") {
			got += unknown
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", column, got, want)
		}
	}
}
