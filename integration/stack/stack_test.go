package stack_test

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/redoflow/redoflow/integration/stack"
)

func TestSharedServersAnswer(t *testing.T) {
	t.Run("kafka", func(t *testing.T) { roundTrip(t, stack.Kafka(t), func() {}) })
	t.Run("mysql", func(t *testing.T) { stack.Require(t, execute(t, stack.MySQL(t), "SELECT 1")) })
	t.Run("registry", func(t *testing.T) {
		if got := status(t)(http.Get(stack.Registry(t) + "/subjects")); got != http.StatusOK {
			t.Errorf("listing subjects gave status %d", got)
		}
	})
}

func TestMissingProgramIsNotInstalled(t *testing.T) {
	t.Setenv("REDOFLOW_TEST_CACHE", t.TempDir())
	t.Setenv("PATH", "")
	for _, variable := range stack.Variables {
		if _, err := stack.StartServers(t.TempDir(), []string{variable}); !errors.Is(err, stack.ErrNotInstalled) {
			t.Errorf("%s: got %v, want ErrNotInstalled", variable, err)
		}
	}
}

func TestAnnouncementEndsWithItsLock(t *testing.T) {
	t.Setenv("REDOFLOW_TEST_CACHE", t.TempDir())
	t.Setenv(stack.KafkaVariable, "")
	file, err := stack.LockShared()
	stack.Require(t, err)
	stack.Require(t, stack.Announce(file, map[string]string{stack.KafkaVariable: "announced"}))
	if got := stack.Lookup(stack.KafkaVariable); got != "announced" {
		t.Errorf("while locked: got %q", got)
	}
	stack.Require(t, file.Close())
	if got := stack.Lookup(stack.KafkaVariable); got != "" {
		t.Errorf("after the lock: got %q", got)
	}
}

// roundTrip writes a record to a new topic, calls between, and reads the record back.
func roundTrip(t *testing.T, brokers []string, between func()) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	topic := stack.Name(t)
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(-1))
	stack.Require(t, err)
	defer client.Close()
	create := kmsg.NewPtrCreateTopicsRequest()
	create.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: topic, NumPartitions: 1, ReplicationFactor: -1}}
	created, err := create.RequestWith(ctx, client)
	stack.Require(t, err)
	stack.Require(t, kerr.ErrorForCode(created.Topics[0].ErrorCode))
	stack.Require(t, client.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: []byte("kept")}).FirstErr())
	between()
	client.AddConsumeTopics(topic)
	fetches := client.PollRecords(ctx, 1)
	stack.Require(t, fetches.Err())
	if got := string(fetches.Records()[0].Value); got != "kept" {
		t.Errorf("read back %q", got)
	}
}

func execute(t *testing.T, dsn, statement string) error {
	t.Helper()
	db, err := sql.Open("mysql", dsn)
	stack.Require(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), statement)
	return err
}

func status(t *testing.T) func(*http.Response, error) int {
	return func(response *http.Response, err error) int {
		t.Helper()
		stack.Require(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
}
