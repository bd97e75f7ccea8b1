//go:build linux

package faults

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/redoflow/redoflow/integration/stack"
)

func killBroker(l *lane) string {
	if !l.kafkaLock.TryLock() {
		return ""
	}
	defer l.kafkaLock.Unlock()
	broker := pick(l, l.kafka.Brokers...)
	l.journal.Print("killing broker ", broker.ID)
	broker.Kill()
	time.Sleep(l.about(4 * time.Second))
	l.restart(&broker.Process)
	return "broker killed"
}

func (l *lane) restart(server *stack.Process) {
	if err := server.Restart(); err != nil {
		l.Error(err)
	}
}

// moveLeaders prefers another replica for each of the pipeline's topics and for the groups' coordinators, and elects it.
func moveLeaders(l *lane) string {
	if !l.kafkaLock.TryLock() {
		return ""
	}
	defer l.kafkaLock.Unlock()
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(l.ctx, l.client)
	if err != nil {
		return ""
	}
	reassign := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	for _, topic := range metadata.Topics {
		if !topic.IsInternal && !strings.HasPrefix(*topic.Topic, l.Pipeline) {
			continue
		}
		moved := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: *topic.Topic}
		for _, partition := range topic.Partitions {
			next := (partition.Leader + 1 + l.random.Int32N(2)) % 3
			moved.Partitions = append(moved.Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{
				Partition: partition.Partition, Replicas: []int32{next, (next + 1) % 3, (next + 2) % 3},
			})
		}
		reassign.Topics = append(reassign.Topics, moved)
	}
	if _, err := reassign.RequestWith(l.ctx, l.client); err != nil {
		return ""
	}
	elections, err := kmsg.NewPtrElectLeadersRequest().RequestWith(l.ctx, l.client)
	if err != nil {
		return ""
	}
	for _, topic := range elections.Topics {
		for _, partition := range topic.Partitions {
			if partition.ErrorCode == 0 {
				return "leaders moved"
			}
		}
	}
	return ""
}

func restartMySQL(l *lane) string {
	if !l.mysqlLock.TryLock() {
		return ""
	}
	defer l.mysqlLock.Unlock()
	l.mysql.Kill()
	l.restart(&l.mysql.Process)
	return "MySQL killed"
}

func cutIdleConnections(l *lane) string {
	idle, _ := l.query("SELECT id, SUBSTRING_INDEX(host, ':', -1) FROM performance_schema.processlist WHERE command = 'Sleep'")
	cut := false
	for _, connection := range idle {
		if _, ours := l.mysqlPorts.Load(connection[1]); ours {
			_, err := l.db.Exec("KILL " + connection[0])
			cut = cut || err == nil
		}
	}
	return textIf(cut, "idle MySQL connections cut")
}

// deadlock locks a table's rows until the mirror waits for them, and then asks for the lock that the mirror holds.
// InnoDB rolls back the smaller transaction, so this one first makes itself large.
func deadlock(l *lane) string {
	ctx, cancel := context.WithTimeout(l.ctx, 4*time.Second)
	defer cancel()
	state, table := l.Pipeline+"_state", pick(l, "CHECKING", "SAVINGS")
	if _, err := l.db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS "+state+".ballast (n int)"); err != nil {
		return ""
	}
	tx, err := l.db.BeginTx(ctx, nil)
	if err != nil {
		return ""
	}
	defer func() { _ = tx.Rollback() }()
	ran := func(format string, names ...any) bool {
		_, err := tx.ExecContext(ctx, fmt.Sprintf(format, names...))
		return err == nil
	}
	if !ran("INSERT INTO %s.ballast VALUES (0)%s", state, strings.Repeat(",(0)", 2000)) || !ran("SELECT * FROM %s.%s FOR UPDATE", l.Owner, table) {
		return ""
	}
	waiters := fmt.Sprintf("SELECT 1 FROM performance_schema.data_locks WHERE object_schema = '%s' AND object_name = '%s' AND lock_status = 'WAITING'", l.Owner, table)
	for pause(ctx, 100*time.Millisecond) {
		if waiting, _ := l.query(waiters); len(waiting) > 0 {
			// The mirror cannot commit, so only its rollback lets this through.
			return textIf(ran("SELECT * FROM %s.mirror_states WHERE place = '`%s`.`%s`' FOR UPDATE", state, l.Owner, table), "MySQL deadlock")
		}
	}
	return ""
}
