package expr_test

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/redoflow/redoflow/libs/expr"
	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/libs/value"
)

// checkAnyExpression checks what holds for any text: an error has a place in it, and a value is valid and fits its type.
func checkAnyExpression(t *testing.T, text string, scope expr.Scope, row table.Row) {
	v, err := evaluate(t, text, scope, row)
	mistakes := mistakesOf(err)
	if early := expr.Check(text, scope.Lookups); early != nil && err == nil {
		t.Errorf("%s gives %q, but Check says: %v", text, v, early)
	}
	if mistake, ok := errors.AsType[*expr.Mistake](err); ok {
		mistakes = append(mistakes, mistake)
	}
	if (err != nil) != (len(mistakes) > 0) {
		t.Errorf("%s: the error %v has no place", text, err)
	}
	for _, mistake := range mistakes {
		if mistake.Offset < 0 || mistake.Offset > len(text) {
			t.Errorf("%s: %v is at %d", text, mistake, mistake.Offset)
		}
	}
	if back, err := value.Parse(v.Kind(), v.String()); !v.IsNull() && (back != v || !utf8.ValidString(v.String())) {
		t.Errorf("%s gives %q, which reads back as %q, %v", text, v, back, err)
	}
}

func FuzzExpression(f *testing.F) {
	for i, e := range examples(f) {
		if i%5 == 0 { // Each seed slows the fuzzer's start.
			f.Add(e.text, false)
		}
	}
	for _, text := range typical {
		f.Add(text, true)
	}
	utf8Scope, row := sample(f, "")
	gbkScope, _ := sample(f, "ZHS16GBK")
	f.Fuzz(func(t *testing.T, text string, gbk bool) {
		checkAnyExpression(t, text, map[bool]expr.Scope{false: utf8Scope, true: gbkScope}[gbk], row)
	})
}

var (
	// Each ? in a shape takes an operand.
	shapes = strings.Split(`?+?;?-?;?*?;?/?;?||?;-(?);?=?;?<?;? IN (?,?);? BETWEEN ? AND ?;? LIKE ?;? IS NULL;NOT ?;? OR ?;`+
		`CASE WHEN ? THEN ? ELSE ? END;CASE ? WHEN ? THEN ? END;COALESCE(?,?);DECODE(?,?,?,?);DEFAULT(?,?);GREATEST(?,?);NULLIF(?,?);NVL(?,?);NVL2(?,?,?);`+
		`SUBSTITUTE(?,'conva',?);ABS(?);BITAND(?,?);CEIL(?);EXP(?);LN(?);LOG(?,?);MOD(?,?);POWER(?,?);ROUND(?);ROUND(?,?);TRUNC(?,?);SIGN(?);SQRT(?);`+
		`ASCII(?);CHR(?);INITCAP(?);UPPER(?);TRIM(?,?);TRIM(? FROM ?);REPLACE(?,?,?);TRANSLATE(?,?,?);UNISTR(?);INSTR(?,?,?);INSTRC(?,?,?,?);LENGTH(?);`+
		`LPAD(?,?);RPAD(?,?,?);SUBSTR(?,?);SUBSTR(?,?,?);SUBSTRC(?,?,?);REGEXP_LIKE(?,?);REGEXP_SUBSTR(?,?,?);REGEXP_REPLACE(?,?,?);STANDARD_HASH(?);`+
		`ADD_MONTHS(?,?);LAST_DAY(?);NEXT_DAY(?,?);MONTHS_BETWEEN(?,?);EXTRACT(?,SECOND);EXTRACT(?,YEAR);EXTRACT(?,TIMEZONE_HOUR);`+
		`NUMTODSINTERVAL(?,'DAY');NUMTOYMINTERVAL(?,'YEAR');TO_DSINTERVAL(?);HEXTORAW(?);RAWTOHEX(?);ROWIDTOCHAR(?);TO_BINARY_FLOAT(?);`+
		`TO_CHAR(?);TO_CHAR(?,?);TO_NUMBER(?);TO_NUMBER(?,?);TO_DATE(?);TO_DATE(?,?);TO_TIMESTAMP(?);TO_TIMESTAMP_TZ(?)`, ";")
	leaves = strings.Split(`ID;PRICE;FNAME;LNAME;CODE;BORN;SEEN;LOCAL;ZONED;TAG;RATIO;TERM;NICK;NOTHING;NULL;'';SYSDATE;SYSTIMESTAMP;(ID>1);`+
		`0;1;2;3;(-2);0.5;1E125;1E-130;(1/3);1E300d;1.5f;'7';'a';'数据é';'.*';'(.)';'\1\1';'MM';'MON';'YYYY';'Day Year';'999.9';'9.9EEEE';'TM';'XX';`+
		`DATE '9999-12-31';DATE '-4712-01-01';DATE '1582-10-04';'2024-03-05';INTERVAL '-1-1' YEAR TO MONTH;INTERVAL '0.5' SECOND`, ";")
)

func randomExpression(r *rand.Rand, depth int) string {
	if depth == 0 || r.IntN(3) == 0 {
		return leaves[r.IntN(len(leaves))]
	}
	parts := strings.Split(shapes[r.IntN(len(shapes))], "?")
	for i := range parts[1:] {
		parts[i] += randomExpression(r, depth-1)
	}
	return "(" + strings.Join(parts, "") + ")"
}

func TestRandomExpressionsFitTheirTypes(t *testing.T) {
	for seed, charset := range []string{"AL32UTF8", "ZHS16GBK", "WE8ISO8859P1"} {
		scope, row := sample(t, charset)
		r := rand.New(rand.NewPCG(uint64(seed), 0))
		for range 8000 {
			checkAnyExpression(t, randomExpression(r, 2), scope, row)
		}
	}
}
