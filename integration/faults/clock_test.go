//go:build linux

package faults

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/redoflow/redoflow/integration/stack"
	"github.com/redoflow/redoflow/libs/stream"
	"github.com/redoflow/redoflow/libs/stream/streamtest"
	"github.com/redoflow/redoflow/libs/table"
)

// Retention goes by a record's time. If that were the writer's, a clock that is behind would have fresh changes purged.
func TestRecordsTakeTheBrokersTime(t *testing.T) {
	t.Parallel()
	s, name := streamtest.Settings(t, ""), table.Name{Owner: "APP", Table: "T"}
	s.Name, s.Kafka.Brokers = stack.Name(t), stack.Kafka(t)
	streamtest.Writer(t, streamtest.Open(t, s), stream.Raw, name)
	r := &run{servers: &servers{brokers: s.Kafka.Brokers}, client: must(kgo.NewClient(kgo.SeedBrokers(s.Kafka.Brokers...)))}
	defer r.client.Close()
	topic := stream.Raw.Of(s.Name, name)
	check(r.client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Timestamp: time.Now().AddDate(0, 0, -2)}).FirstErr())
	if stored := must(r.lastRecord(t.Context(), topic)).Timestamp; time.Since(stored) > 24*time.Hour {
		t.Errorf("the record's time is %s", stored)
	}
}
