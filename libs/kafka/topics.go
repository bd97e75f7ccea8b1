package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/redoflow/redoflow/libs/retry"
)

// Cleanup is a topic's cleanup.policy.
type Cleanup string

// The two kinds of topic.
const (
	// Expire keeps every record until retention ends.
	Expire Cleanup = "delete"
	// Compact keeps the last record of each key for ever.
	Compact Cleanup = "compact"
)

// Topic is a topic as redoflow needs it.
type Topic struct {
	Name    string
	Cleanup Cleanup
}

// IsNameRefused reports whether Ensure failed over the topic's name. Kafka refuses one that is another topic's but for dots and underscores.
func IsNameRefused(err error) bool { return errors.Is(err, kafkago.InvalidTopic) }

// Exists reports whether the cluster has the topic.
func (c *Client) Exists(ctx context.Context, topic string) (bool, error) {
	known, err := c.metadata(ctx, topic)
	return err == nil && known.Topics[0].ErrorCode != int16(kafkago.UnknownTopicOrPartition), err
}

// Ensure creates the topic if it is missing, and otherwise checks that its settings cannot lose or reorder records.
func (c *Client) Ensure(ctx context.Context, topic Topic) error {
	return c.persist(ctx, func() error { return await(ctx, c.ensuring.submit(ctx, topic, c.ensureRound)) })
}

func (c *Client) ensureRound(calls []*call[Topic]) {
	const mostPerRequest = 100
	calls = calls[:min(len(calls), mostPerRequest)]
	names := make([]string, len(calls))
	for i, queued := range calls {
		names[i] = queued.item.Name
	}
	known, err := c.metadata(c.alive, names...)
	if err != nil {
		finishAll(calls, err)
		return
	}
	var missing, present []*call[Topic]
	for i, topic := range known.Topics {
		switch {
		case topic.ErrorCode == int16(kafkago.UnknownTopicOrPartition):
			missing = append(missing, calls[i])
		case len(topic.Partitions) > 1:
			calls[i].finish(retry.Permanent(fmt.Errorf(
				"topic %s has %d partitions, which would break the order of changes; create it again with one", topic.Name, len(topic.Partitions))))
		default:
			present = append(present, calls[i])
		}
	}
	if len(present) > 0 {
		c.checkTopics(present)
	}
	if len(missing) > 0 {
		c.createTopics(missing, cmp.Or(c.settings.Topics.Replication, min(3, len(known.Brokers))))
	}
}

func (c *Client) createTopics(calls []*call[Topic], replication int) {
	var request kafkago.CreateTopicsRequest
	asked := map[string]bool{}
	for _, queued := range calls {
		if topic := queued.item; !asked[topic.Name] {
			asked[topic.Name] = true
			request.Topics = append(request.Topics, kafkago.TopicConfig{
				Topic: topic.Name, NumPartitions: 1, ReplicationFactor: replication, ConfigEntries: c.topicConfig(topic, replication),
			})
		}
	}
	ctx, cancel := context.WithTimeout(c.alive, 2*requestTimeout)
	defer cancel()
	response, err := c.admin.CreateTopics(ctx, &request)
	if err != nil {
		finishAll(calls, c.explain(err))
		return
	}
	for _, queued := range calls {
		err := response.Errors[queued.item.Name]
		if code, _ := errors.AsType[kafkago.Error](err); code == kafkago.TopicAlreadyExists {
			err = errors.New("another replica has just created it") // The next attempt checks it.
		} else if code == kafkago.TopicAuthorizationFailed {
			err = refusal(int16(code), "create topic "+queued.item.Name)
		} else if err != nil && !isTransient(code) {
			err = retry.Permanent(fmt.Errorf("create topic %s: %w; check kafka.topics, or have it created as docs/topics.md says", queued.item.Name, err))
		}
		queued.finish(err)
	}
}

func (c *Client) topicConfig(topic Topic, replication int) []kafkago.ConfigEntry {
	entries := []kafkago.ConfigEntry{
		{ConfigName: "cleanup.policy", ConfigValue: string(topic.Cleanup)},
		// By a writer's own clock, if that is wrong, records would be purged at once or refused.
		{ConfigName: "message.timestamp.type", ConfigValue: "LogAppendTime"},
	}
	set := func(name string, n int64) {
		entries = append(entries, kafkago.ConfigEntry{ConfigName: name, ConfigValue: strconv.FormatInt(n, 10)})
	}
	wanted := c.settings.Topics
	set("max.message.bytes", int64(wanted.MaxMessageBytes))
	set("min.insync.replicas", int64(replication/2+1))
	if topic.Cleanup == Compact {
		// Every process reads this topic whole at start, and only closed segments are compacted.
		set("segment.ms", (10 * time.Minute).Milliseconds())
	} else {
		set("retention.ms", wanted.Retention.Milliseconds())
		set("retention.bytes", cmp.Or(int64(wanted.RetentionBytes), -1))
	}
	return entries
}

func (c *Client) checkTopics(calls []*call[Topic]) {
	var request kafkago.DescribeConfigsRequest
	for _, queued := range calls {
		request.Resources = append(request.Resources, kafkago.DescribeConfigRequestResource{
			ResourceType: kafkago.ResourceTypeTopic, ResourceName: queued.item.Name, ConfigNames: []string{"cleanup.policy", "retention.ms"},
		})
	}
	response, err := c.admin.DescribeConfigs(c.alive, &request)
	if err != nil {
		finishAll(calls, c.explain(err))
		return
	}
	for _, queued := range calls {
		err := fmt.Errorf("no settings came for topic %s", queued.item.Name)
		for _, resource := range response.Resources {
			if resource.ResourceName == queued.item.Name {
				err = c.checkTopic(queued.item, resource)
			}
		}
		queued.finish(err)
	}
}

func (c *Client) checkTopic(topic Topic, found kafkago.DescribeConfigResponseResource) error {
	if code, refused := errors.AsType[kafkago.Error](found.Error); refused {
		return refusal(int16(code), "read the settings of topic "+topic.Name)
	}
	for _, entry := range found.ConfigEntries {
		switch entry.ConfigName {
		case "cleanup.policy":
			if entry.ConfigValue != string(topic.Cleanup) {
				return retry.Permanent(fmt.Errorf("topic %s has cleanup.policy=%s, which would lose records; set it to %s", topic.Name, entry.ConfigValue, topic.Cleanup))
			}
		case "retention.ms":
			millis, _ := strconv.ParseInt(entry.ConfigValue, 10, 64)
			if wanted := c.settings.Topics.Retention; topic.Cleanup == Expire && millis >= 0 && millis < wanted.Milliseconds() {
				c.log.Warn("a topic keeps changes for less than kafka.topics.retention; a longer outage will need a new snapshot",
					"topic", topic.Name, "keeps", time.Duration(millis)*time.Millisecond, "wanted", wanted)
			}
		}
	}
	return nil
}
