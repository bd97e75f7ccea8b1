package settings_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redoflow/redoflow/libs/settings"
	"github.com/redoflow/redoflow/libs/table"
)

const minimal = "name: crm\nsource: {dump: dump}\n"

func TestAFileSavedOnWindowsLoads(t *testing.T) {
	path := filepath.Join(t.TempDir(), "redoflow.yaml")
	text := "\ufeff" + strings.ReplaceAll(minimal+"# 注释\nkafka:\n  topics:\n    retention: 48h\n    max_message_bytes: 2 MB\n", "\n", "\r\n")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := settings.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	if topics := s.Kafka.Topics; string(s.Source.Dump) != filepath.Join(filepath.Dir(path), "dump") || topics.Retention != 48*time.Hour || topics.MaxMessageBytes != 2<<20 {
		t.Errorf("%+v", s)
	}
}

func TestMistakesNameTheirLineAndCure(t *testing.T) {
	for more, want := range map[string]string{
		"mirorr: {}":                      `r.yaml:3: unknown setting "mirorr"; did you mean mirror?`,
		"timezone: Asia/Shangai":          "r.yaml:3: timezone: unknown time zone",
		"kafka:\n  session_timeout: 10":   "r.yaml:4: kafka.session_timeout: \"10\" is not a duration",
		"kafka: {brokers: [localhost]}":   "host:port",
		"kafka: {brokers: ['k:9092']}":    "registry.url: missing",
		"kafka: {'-': true}":              `unknown setting "-"`,
		"rules: ${NO_SUCH_VARIABLE}":      "NO_SUCH_VARIABLE is not set",
		"tables: {A.B: {on_error: skip}}": "not one of stop, dead-letter",
		"rules:\u00a0rule.conf":           "no-break space",
		"mirror: {dsn: ${DSN}}":           "quote a value",
		"rules：rule.conf":                 "r.yaml:3: a full-width colon",
		"kafka:\n\tcompression: lz4":      "r.yaml:4: a tab",
		"---\nname: crm":                  "2 YAML documents",
		"brokers: [k]":                    "indent it under kafka",
		"files: ETL_INTF.CONF":            "the settings here are config",
		"name: again":                     "r.yaml:3:",
		strings.Repeat("[", 1e5):          "limit of 64",
	} {
		if _, err := settings.Parse("r.yaml", minimal+more); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v, want %q", more, err, want)
		}
	}
}

func TestUnquotedAddressesInAListAreRead(t *testing.T) {
	s, err := settings.Parse("r.yaml", minimal+"kafka: {brokers: [127.0.0.1:9092, kafka-2:9092]}\nregistry: {url: http://r:8081}\n")
	if err != nil || strings.Join(s.Kafka.Brokers, " ") != "127.0.0.1:9092 kafka-2:9092" {
		t.Fatal(s, err)
	}
}

func TestSecretsAreNeverPrinted(t *testing.T) {
	s, err := settings.Parse("r.yaml", minimal+`mirror: {dsn: "u:hunter2@tcp(db)/"}`)
	if err != nil {
		t.Fatal(err)
	}
	shown := fmt.Sprintf("%v %+v %#v", s.Mirror, s.Mirror, *s.Mirror)
	for _, broken := range []string{`mirror: {dsn: "u:hunter2@tcp(db)/`, `mirror: {dsn: *hunter2}`, `mirror: {dsn:u:hunter2@tcp(db)/}`, `mirror: u:hunter2@tcp(db)/`, `registry: {url: "http://u:hunter2@r"}`} {
		_, err := settings.Parse("r.yaml", minimal+broken)
		if err == nil {
			t.Errorf("%s is accepted", broken)
		}
		shown += fmt.Sprint(err)
	}
	if revealed, _ := s.Mirror.DSN.Reveal(); strings.Contains(shown, "hunter2") || revealed != "u:hunter2@tcp(db)/" {
		t.Error(shown, revealed)
	}
}

func TestTheMoreLiteralPatternWins(t *testing.T) {
	s, err := settings.Parse("r.yaml", minimal+"tables:\n  crm.orders: {on_error: stop}\n  'CRM.*': {on_error: dead-letter, key: ID}\n")
	if err != nil {
		t.Fatal(err)
	}
	if got := s.Tables.For(table.Name{Owner: "CRM", Table: "ORDERS"}); got.OnError != settings.Stop || len(got.Key) != 1 {
		t.Errorf("%+v", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(minimal + "mirror:\n  dsn: x\n  tables: {'A.*': {mode: history}}\nkafka: {topics: {retention: 1h}}")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "${") {
			t.Skip("it would read this machine's variables and files")
		}
		if _, err := settings.Parse("r.yaml", text); err != nil && !strings.HasPrefix(err.Error(), "r.yaml") {
			t.Fatalf("the error has no place: %v", err)
		}
	})
}
