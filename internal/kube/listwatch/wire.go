package listwatch

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// The API server answers in protobuf for its own kinds and in JSON for others.
// Lists are decoded one item at a time, so that one bad item hurts only itself
// and no more than one is in memory whole.

var protobufMagic = []byte("k8s\x00")

// maxEvent is well above the largest object that etcd stores.
const maxEvent = 64 << 20

type message interface{ Unmarshal([]byte) error }

// decode reads one object in either form.
func decode(data []byte, into any) error {
	wrapped, isProtobuf := bytes.CutPrefix(data, protobufMagic)
	if m, ok := into.(message); isProtobuf && ok {
		var envelope runtime.Unknown
		if err := envelope.Unmarshal(wrapped); err != nil {
			return err
		}
		return m.Unmarshal(envelope.Raw)
	}
	return json.Unmarshal(data, into)
}

// readList passes on the list's metadata as soon as it comes, which in protobuf is before the items.
func readList(body io.Reader, newItem func() metav1.Object, set func(metav1.Object, error), about func(metav1.ListMeta)) error {
	in := bufio.NewReaderSize(body, 32<<10)
	if magic, _ := in.Peek(len(protobufMagic)); !bytes.Equal(magic, protobufMagic) {
		return readJSONList(json.NewDecoder(in), newItem, set, about)
	}
	_, _ = in.Discard(len(protobufMagic)) // They have been peeked at.
	var buffer bytes.Buffer               // One serves all items, since Unmarshal copies what it keeps.
	unmarshal := func(value io.Reader, into message) error {
		buffer.Reset()
		if _, err := buffer.ReadFrom(value); err != nil {
			return err
		}
		return into.Unmarshal(buffer.Bytes())
	}
	// The envelope has the list in field 2. A list has its metadata in field 1, and its items in field 2.
	return eachField(in, func(number protowire.Number, list io.Reader) error {
		if number != 2 {
			return nil
		}
		return eachField(bufio.NewReader(list), func(number protowire.Number, value io.Reader) error {
			if number == 1 {
				var meta metav1.ListMeta
				if err := unmarshal(value, &meta); err != nil {
					return err
				}
				about(meta)
				return nil
			}
			o := newItem()
			m, ok := o.(message)
			if !ok {
				return errors.New("the kind has no protobuf form")
			}
			if err := unmarshal(value, m); err != nil {
				return err
			}
			set(o, nil)
			return nil
		})
	})
}

// eachField walks a message whose fields are all strings or messages, as it arrives.
func eachField(in *bufio.Reader, do func(protowire.Number, io.Reader) error) error {
	value := &fieldReader{}
	for {
		tag, err := binary.ReadUvarint(in)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		size, err := binary.ReadUvarint(in)
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		number, _ := protowire.DecodeTag(tag)
		*value = fieldReader{in, size}
		if err := do(number, value); err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, value); err != nil {
			return err
		}
	}
}

// fieldReader reads one field's bytes. Unlike io.LimitedReader it fails if they end early, so that a cut list never looks whole.
type fieldReader struct {
	in   io.Reader
	left uint64
}

func (f *fieldReader) Read(p []byte) (int, error) {
	if f.left == 0 {
		return 0, io.EOF
	}
	n, err := f.in.Read(p[:min(uint64(len(p)), f.left)])
	f.left -= uint64(n) //nolint:gosec // A count of bytes is not negative.
	if f.left > 0 && errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func readJSONList(in *json.Decoder, newItem func() metav1.Object, set func(metav1.Object, error), about func(metav1.ListMeta)) error {
	return eachMember(in, func() error {
		switch key, err := in.Token(); {
		case err != nil:
			return err
		case key == "metadata":
			var meta metav1.ListMeta
			if err := in.Decode(&meta); err != nil {
				return err
			}
			about(meta)
			return nil
		case key != "items":
			return in.Decode(new(json.RawMessage))
		}
		return eachMember(in, func() error {
			o := newItem()
			// The decoder reads an item whole before it fills anything in, so with a name the stream is sound.
			err := in.Decode(o)
			if err != nil && o.GetName() == "" {
				return err
			}
			set(o, err)
			return nil
		})
	})
}

// eachMember calls read until the next object or array ends.
func eachMember(in *json.Decoder, read func() error) error {
	if open, err := in.Token(); err != nil || open == nil {
		return err
	}
	for in.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := in.Token()
	return err
}

// events yields the events of a watch until the stream ends or breaks.
func events(body io.Reader) iter.Seq[metav1.WatchEvent] {
	return func(yield func(metav1.WatchEvent) bool) {
		in := bufio.NewReader(body)
		next := func(event *metav1.WatchEvent) error { return readFrame(in, event) }
		if first, _ := in.Peek(1); string(first) == "{" {
			stream := json.NewDecoder(in)
			next = func(event *metav1.WatchEvent) error { return stream.Decode(event) }
		}
		for {
			var event metav1.WatchEvent
			if next(&event) != nil || !yield(event) {
				return
			}
		}
	}
}

func readFrame(in io.Reader, into message) error {
	var size uint32
	if err := binary.Read(in, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > maxEvent {
		return errors.New("the event is too large")
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(in, frame); err != nil {
		return err
	}
	return into.Unmarshal(frame)
}
