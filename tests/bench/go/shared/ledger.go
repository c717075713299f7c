package shared

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

type entry struct {
	next kgo.EpochOffset
	done bool
}

// A ledger holds one partition's unfinished requests, in order.
type ledger struct {
	kafka     *kgo.Client
	topic     string
	partition int32
	lock      sync.Mutex
	entries   []*entry
}

func (l *ledger) open(record *kgo.Record) (done func()) {
	e := &entry{next: kgo.EpochOffset{Epoch: record.LeaderEpoch, Offset: record.Offset + 1}}
	l.lock.Lock()
	defer l.lock.Unlock()
	l.entries = append(l.entries, e)
	return func() { l.finish(e) }
}

func (l *ledger) finish(e *entry) {
	l.lock.Lock()
	defer l.lock.Unlock()
	e.done = true
	var last *entry
	for len(l.entries) > 0 && l.entries[0].done {
		last, l.entries = l.entries[0], l.entries[1:]
	}
	if last != nil {
		l.kafka.MarkCommitOffsets(map[string]map[int32]kgo.EpochOffset{l.topic: {l.partition: last.next}})
	}
}
