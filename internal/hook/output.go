package hook

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"strings"
)

// lineLog logs a stream line by line, up to the limits, and discards the rest.
type lineLog struct {
	log          *slog.Logger
	parseJSON    bool
	line         []byte
	last         string // the latest line that is not blank
	bytes, lines int
	full         bool
}

func (l *lineLog) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		l.line = append(l.line, piece[:min(len(piece), maxLineBytes-len(l.line))]...)
		if piece[len(piece)-1] == '\n' {
			l.flush()
		}
	}
	return len(p), nil
}

func (l *lineLog) flush() {
	line := strings.TrimRight(string(l.line), " \t\r\n")
	l.line = l.line[:0]
	if line == "" {
		return
	}
	l.last, l.bytes, l.lines = line, l.bytes+len(line), l.lines+1
	if l.bytes <= maxOutputBytes && l.lines <= maxOutputLines {
		l.logLine(line)
	} else if !l.full {
		l.full = true
		l.log.Warn("the hook's output is over the limit; the rest of it is not logged", "maxBytes", maxOutputBytes, "maxLines", maxOutputLines)
	}
}

func (l *lineLog) logLine(line string) {
	var fields map[string]json.RawMessage
	if !l.parseJSON || json.Unmarshal([]byte(line), &fields) != nil {
		l.log.Info(line)
		return
	}
	message, level := "", slog.LevelInfo
	if json.Unmarshal(fields["msg"], &message) == nil {
		delete(fields, "msg")
	}
	if json.Unmarshal(fields["level"], &level) == nil {
		delete(fields, "level")
	}
	// The other fields go under one key, so that they cannot replace the hook's name or the time.
	l.log.Log(context.Background(), level, message, "fields", fields)
}

// cappedBuffer keeps the first maxOutputBytes of a stream.
type cappedBuffer struct {
	data []byte
	over bool
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if b.over = len(b.data)+len(p) > maxOutputBytes; b.over {
		return 0, io.ErrShortWrite
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
