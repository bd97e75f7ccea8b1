package observe

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/redoflow/redoflow/libs/settings"
	"github.com/redoflow/redoflow/libs/stream"
)

var (
	byTable = []string{"stage", "table"}

	lagMetric     = prometheus.NewDesc("redoflow_lag_seconds", "Age of the source's state that the stage has delivered.", byTable, nil)
	eventsMetric  = prometheus.NewDesc("redoflow_events_total", "Events handled since this process took the table on.", byTable, nil)
	stoppedMetric = prometheus.NewDesc("redoflow_table_stopped", "1 if the table has stopped and needs an operator.", byTable, nil)
	waitingMetric = prometheus.NewDesc("redoflow_table_waiting", "1 if the table waits out an outage.", byTable, nil)
	marginMetric  = prometheus.NewDesc("redoflow_topic_margin_seconds", "Time until retention purges a change that the stage has not passed.", byTable, nil)
	silentMetric  = prometheus.NewDesc("redoflow_stage_silent", "1 if no replica runs the stage.", []string{"stage"}, nil)
	outageMetric  = prometheus.NewDesc("redoflow_kafka_outage_seconds", "How long Kafka has been out of reach.", nil, nil)
	deadMetric    = prometheus.NewDesc("redoflow_dead_letters_total", "Records that this process has sent to the dead-letter topic.", nil, nil)
)

// collector reads the pipeline at each scrape, so metrics cost the flow of events nothing.
type collector struct {
	settings *settings.Settings
	pipeline *stream.Pipeline
	expiries expiries
}

func (*collector) Describe(out chan<- *prometheus.Desc) {
	for _, metric := range []*prometheus.Desc{lagMetric, eventsMetric, stoppedMetric, waitingMetric, marginMetric, silentMetric, outageMetric, deadMetric} {
		out <- metric
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	gauge := func(metric *prometheus.Desc, number float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, number, labels...)
	}
	p, now := c.pipeline, time.Now()
	local := p.Local()
	for _, status := range local {
		labels := []string{string(status.Stage), status.Table.String()}
		if behind, known := lag(status, now); known {
			gauge(lagMetric, behind.Seconds(), labels...)
		}
		gauge(stoppedMetric, oneIf(status.State == stream.Stopped), labels...)
		gauge(waitingMetric, oneIf(status.State == stream.Waiting), labels...)
		out <- prometheus.MustNewConstMetric(eventsMetric, prometheus.CounterValue, float64(p.Count(status.Stage, status.Table)), labels...)
	}
	out <- prometheus.MustNewConstMetric(deadMetric, prometheus.CounterValue, float64(p.DeadLetters()))
	for key, at := range c.expiries.of(p, local) {
		gauge(marginMetric, max(at.Sub(now), 0).Seconds(), string(key.stage), key.table.String())
	}
	outage := p.Outage()
	if gauge(outageMetric, outage.Length().Seconds()); outage.Err != nil {
		return // Without Kafka, every stage would soon look silent.
	}
	overview, err := Survey(c.settings, p, 0)
	if err != nil {
		out <- prometheus.NewInvalidMetric(silentMetric, err)
		return
	}
	for _, stage := range overview.stages {
		gauge(silentMetric, oneIf(slices.Contains(overview.silentStages, stage)), string(stage))
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
