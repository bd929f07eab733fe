package cloudflare

import (
	"fmt"
	"net/http"
	"slices"
)

type batch struct {
	Deletes        []struct{ ID string }
	Patches, Posts []body
}

// body is a record as a client sends it; nil fields were left out.
type body struct {
	ID                           string
	Name, Type, Content, Comment *string
	TTL, Priority                *int
	Proxied                      *bool
	Tags                         *[]string
	Data                         *struct {
		Priority, Weight, Port *int
		Target, Tag, Value     *string
		// Flags is a number for CAA, and text for NAPTR.
		Flags any
		moreData
	}
}

func assign[T any](to, from *T) {
	if from != nil {
		*to = *from
	}
}

// onto returns r with the fields that were sent.
func (b body) onto(r Record) (Record, *Failure) {
	if b.Type != nil && r.Type != "" && *b.Type != r.Type {
		return r, refuse(9000, "The type of a record cannot be changed.")
	}
	assign(&r.Name, b.Name)
	assign(&r.Type, b.Type)
	assign(&r.Content, b.Content)
	assign(&r.Comment, b.Comment)
	assign(&r.TTL, b.TTL)
	assign(&r.Priority, b.Priority)
	assign(&r.Proxied, b.Proxied)
	assign(&r.Tags, b.Tags)
	structured := isStructured(r.Type)
	switch d := b.Data; {
	case r.Type == "MX" && b.ID == "" && b.Priority == nil:
		return r, refuse(9100, "priority is a required field.")
	case d == nil && (!structured || b.ID != "" && b.Content == nil):
	case d != nil && r.Type == "SRV" && d.Priority != nil && d.Weight != nil && d.Port != nil && d.Target != nil:
		r.Priority, r.Content = *d.Priority, fmt.Sprintf("%d %d %s", *d.Weight, *d.Port, *d.Target)
	case d != nil && r.Type == "CAA" && d.Flags != nil && d.Tag != nil && d.Value != nil:
		r.Content = fmt.Sprintf(`%#v %s "%s"`, d.Flags, *d.Tag, escapeText(*d.Value))
	case d != nil && d.content(r.Type, d.Flags) != "":
		r.Content = d.content(r.Type, d.Flags)
	case d != nil && (r.Type == "HTTPS" || r.Type == "SVCB") && d.Priority != nil && d.Target != nil && d.Value != nil:
		r.Content = fmt.Sprintf("%d %s %s", *d.Priority, *d.Target, *d.Value)
	default:
		return r, refuse(9101, "The data does not have the fields of a %s record.", r.Type)
	}
	return r, nil
}

// subjects lists the records that the batch is about, leaving out ids that do not exist.
func (b batch) subjects(z *zone) (deletes, patches, posts []Record) {
	find := func(to []Record, id string) []Record {
		if i := z.index(id); i >= 0 {
			return append(to, z.records[i])
		}
		return to
	}
	for _, d := range b.Deletes {
		deletes = find(deletes, d.ID)
	}
	for _, p := range b.Patches {
		patches = find(patches, p.ID)
	}
	for _, p := range b.Posts {
		r, _ := p.onto(Record{}) // apply reports what is wrong with it
		posts = append(posts, r)
	}
	return deletes, patches, posts
}

var noRecord = &Failure{Status: http.StatusNotFound, Code: 81044, Message: "Record does not exist."}

var readOnly = refuse(1043, "Unable to edit this record because this has been configured as read only.")

// apply runs deletes, patches and posts in that order, all or none, and reports only the first error.
func (z *zone) apply(b batch, alter func(*Record)) (map[string][]any, *Failure) {
	if limit := plans[z.plan].batch; len(b.Deletes)+len(b.Patches)+len(b.Posts) > limit {
		return nil, refuse(1004, "A batch may have at most %d operations.", limit)
	}
	draft := *z
	draft.records = slices.Clone(z.records)
	done := map[string][]any{"deletes": {}, "patches": {}, "puts": {}, "posts": {}}
	write := func(list string, sent body, r Record) *Failure {
		r, failure := sent.onto(r)
		if failure != nil {
			return failure
		}
		if alter != nil {
			alter(&r)
		}
		if failure = draft.store(r); failure == nil {
			done[list] = append(done[list], draft.records[len(draft.records)-1].wire())
		}
		return failure
	}
	for _, d := range b.Deletes {
		r, ok := draft.take(d.ID)
		if !ok {
			return nil, noRecord
		}
		if r.ReadOnly {
			return nil, readOnly
		}
		done["deletes"] = append(done["deletes"], r.wire())
	}
	for _, p := range b.Patches {
		r, ok := draft.take(p.ID)
		if !ok {
			return nil, noRecord
		}
		if r.ReadOnly {
			return nil, readOnly
		}
		if p.Name == nil || p.Type == nil {
			return nil, refuse(9000, "name and type are required fields.")
		}
		if failure := write("patches", p, r); failure != nil {
			return nil, failure
		}
	}
	for _, p := range b.Posts {
		if failure := write("posts", p, Record{ID: newID(), TTL: 1}); failure != nil {
			return nil, failure
		}
	}
	z.records = draft.records
	return done, nil
}
