package kafka

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/redoflow/redoflow/libs/settings"
)

// A member that hears nothing from its coordinator is replaced, so it must not work on while it waits for an answer.
func TestAMemberStopsItsWorkWhileItsCoordinatorIsSilent(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	client, err := New(settings.Kafka{Brokers: cluster.ListenAddrs(), SessionTimeout: time.Second}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()

	ctx, cancel := context.WithCancel(t.Context())
	var sharing sync.WaitGroup
	defer sharing.Wait()
	defer cancel()
	turns := make(chan context.Context, 100)
	sharing.Go(func() {
		_ = client.Share(ctx, "group", Work{Units: func() []string { return []string{"unit"} }, Run: func(ctx context.Context, _ string) {
			turns <- ctx
			<-ctx.Done()
		}})
	})
	turn := <-turns

	var unanswered atomic.Int32
	cluster.ControlKey(int16(kmsg.JoinGroup), func(kmsg.Request) (kmsg.Response, error, bool) {
		if unanswered.Add(1) == 1 {
			cluster.SleepControl(func() {
				select {
				case <-turn.Done():
				case <-time.After(requestTimeout):
					t.Error("the member still works, long after its session has ended")
				}
			})
		}
		return nil, nil, false
	})
	cluster.ControlKey(int16(kmsg.Heartbeat), func(request kmsg.Request) (kmsg.Response, error, bool) {
		const rebalanceInProgress = 27
		response := request.ResponseKind().(*kmsg.HeartbeatResponse)
		response.ErrorCode = rebalanceInProgress
		return response, nil, true
	})
	select {
	case <-turns:
	case <-time.After(2 * requestTimeout):
		t.Error("the member does not take its work up again")
	}
}
