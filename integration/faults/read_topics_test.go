//go:build linux

package faults

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/redoflow/redoflow/integration/rig"
)

// Topics are read as docs/consuming.md tells anyone to, with franz-go and goavro.

const positionHeader = "redoflow.position"

func positionOf(record *kgo.Record) string {
	for _, header := range record.Headers {
		if header.Key == positionHeader {
			return string(header.Value)
		}
	}
	return ""
}

// isSnapshot reports whether the part after a position's epoch is zero.
func isSnapshot(position string) bool {
	_, parts, _ := strings.Cut(position, ".")
	return strings.HasPrefix(parts, "a.")
}

func (r *run) endOf(ctx context.Context, topic string) (int64, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: -1, CurrentLeaderEpoch: -1}}}}
	response, err := request.RequestWith(ctx, r.client)
	if err != nil {
		return 0, err
	}
	partition := response.Topics[0].Partitions[0]
	return partition.Offset, kerr.ErrorForCode(partition.ErrorCode)
}

// readRecords returns a topic's last records, up to a number.
func (r *run) readRecords(ctx context.Context, topic string, most int64) (records []*kgo.Record, err error) {
	end, err := r.endOf(ctx, topic)
	if err != nil || end == 0 {
		return nil, err
	}
	from := map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(max(end-most, 0))}}
	client := must(kgo.NewClient(kgo.SeedBrokers(r.brokers...), kgo.ConsumePartitions(from), kgo.ConsumeResetOffset(kgo.NoResetOffset())))
	defer client.Close()
	for len(records) == 0 || records[len(records)-1].Offset < end-1 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return records, err
		}
		records = append(records, fetches.Records()...)
	}
	return records, nil
}

func (r *run) lastRecord(ctx context.Context, topic string) (*kgo.Record, error) {
	records, err := r.readRecords(ctx, topic, 1)
	if len(records) == 0 {
		return nil, err
	}
	return records[len(records)-1], err
}

// readChanges returns all of a topic. Only a run with two live owners first drops the positions already passed.
func (r *run) readChanges(topic string, key []string, schemas *schemas) (changes []change) {
	ctx, cancel := context.WithTimeout(r.Context(), rig.Patience)
	defer cancel()
	records, err := r.readRecords(ctx, topic, 1<<62)
	if err != nil {
		r.Errorf("read %s: %v", topic, err)
	}
	last, passed := "", 0
	for _, record := range records {
		position := positionOf(record)
		switch {
		case r.planted[fmt.Sprint(topic, "/", record.Offset)]:
			continue
		case position > last:
			last = position
		case r.twoOwners:
			passed++
			continue
		default:
			r.journal.Printf("%s has %s again at offset %d, from producer %d at %s", topic, position, record.Offset, record.ProducerID, record.Timestamp)
			r.Fail()
		}
		c := schemas.change(record.Value)
		if got, want := schemas.key(record.Key), c.key(key); got != want {
			r.Errorf("%s has the key %q at offset %d, want %q", topic, got, record.Offset, want)
		}
		changes = append(changes, c)
	}
	r.tally.update(func() { r.tally.passed += passed })
	return changes
}

type schemas struct {
	registry *sr.Client
	codecs   map[uint32]*goavro.Codec
}

func newSchemas(url string) *schemas {
	return &schemas{registry: must(sr.NewClient(sr.URLs(url))), codecs: map[uint32]*goavro.Codec{}}
}

func (s *schemas) decode(value []byte) map[string]any {
	id := binary.BigEndian.Uint32(value[1:])
	if s.codecs[id] == nil {
		s.codecs[id] = must(goavro.NewCodec(must(s.registry.SchemaByID(context.Background(), int(id))).Schema))
	}
	native, _, err := s.codecs[id].NativeFromBinary(value[5:])
	check(err)
	return native.(map[string]any)
}

func (s *schemas) key(key []byte) string {
	if key == nil {
		return ""
	}
	return textOf(imageOf(s.decode(key)))
}

func (s *schemas) change(value []byte) change {
	envelope := s.decode(value)
	source := envelope["source"].(map[string]any)
	xid, _ := branchOf(source["txId"]).(string)
	digits, _ := branchOf(source["commit_scn"]).(string)
	scn, _ := strconv.ParseUint(digits, 10, 64)
	return change{envelope["op"].(string)[0], imageOf(branchOf(envelope["before"])), imageOf(branchOf(envelope["after"])), scn, xid, time.UnixMilli(source["cut_ts_ms"].(int64))}
}

// branchOf unwraps goavro's form of a union.
func branchOf(union any) any {
	branches, _ := union.(map[string]any)
	for _, value := range branches {
		return value
	}
	return nil
}

// imageOf respells Avro's values as canonical text, by the workload's names for its columns of time.
func imageOf(record any) row {
	fields, present := record.(map[string]any)
	if !present {
		return nil
	}
	image := row{}
	for name, field := range fields {
		switch value := branchOf(field); {
		case value == nil:
		case name == "PLACED":
			image[name] = time.UnixMilli(value.(int64)).UTC().Format(time.DateTime)
		case name == "PACKED":
			image[name] = time.UnixMicro(value.(int64)).UTC().Format(time.DateTime + ".999999")
		case name == "SHIPPED":
			image[name] = must(time.Parse(time.RFC3339Nano, value.(string))).Format(time.DateTime + ".999999 -07:00")
		default:
			image[name] = spell(value)
		}
	}
	return image
}

func spell(value any) string {
	switch value := value.(type) {
	case *big.Rat:
		return withoutTrailingZeros(value.FloatString(10))
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case []byte:
		return fmt.Sprintf("%X", value)
	}
	return fmt.Sprint(value)
}
