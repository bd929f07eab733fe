package mark

import (
	"slices"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

var (
	homeID = NewIdentity("home", "uid")
	shopID = ClaimantOf(claim.Ref{Kind: claim.Service, Namespace: "shop", Name: "web"})
)

func holdingOf(name record.Name, shared bool, comment string) Holding {
	set := record.NewSet(name, record.A, 60, "192.0.2.1")
	set.Records[0].Comment = comment
	return Holding{Set: &set, Shares: []Share{{By: shopID, Values: set.Values()}}, Shared: shared, Alone: true}
}

func setsOf(h Holding, entries []Entry) []record.Set {
	sets := []record.Set{*h.Set}
	for _, e := range entries {
		sets = append(sets, record.NewSet(e.Name, record.TXT, 60, e.Value))
	}
	return record.Collect(sets)
}

// These texts are in users' zones: a release that fails here has broken them.
// They were derived from docs/reference/stored-formats.md by another implementation of the digest.
func TestVersionOneIsWrittenAndReadByteForByte(t *testing.T) {
	const head = "signpost=1 owner=home install=o5fq name=app.example.com type=A"
	for _, c := range []struct {
		format Format
		shared bool
		want   string
	}{
		{TXT{Zone: "example.com"}, false, "_signpost-faczqknraupqj3yd.example.com " + head + " by=svc:rwiaduzm:s43vm"},
		{TXT{Zone: "example.com"}, true, "_signpost-faczqknraupqj3yd.example.com " + head + " shared=1 by=svc:rwiaduzm:s43vm values=g76p6jf7mibvwkyi"},
		{Comment{Limit: 100}, false, "shop [sp1:home:o5fq:svc:rwiaduzm:s43vm]"},
		{Comment{Limit: 100}, true, "shop [sp1:home:o5fq:svc:rwiaduzm:s43vm:s]"},
	} {
		h := holdingOf("app.example.com", c.shared, "shop")
		entries, _ := c.format.Write(homeID, h, nil)
		got := h.Set.Records[0].Comment
		if len(entries) > 0 {
			got = string(entries[0].Name) + " " + string(entries[0].Value)
		}
		if got != c.want {
			t.Errorf("wrote %q\nwant  %q", got, c.want)
		}
		marks := c.format.Read("app.example.com", setsOf(h, entries))
		if len(marks) != 1 || marks[0].Owner != "home" || marks[0].Install != homeID.Install || marks[0].By != shopID || marks[0].Shared != c.shared ||
			marks[0].Partial && !slices.Equal(marks[0].Values, h.Set.Values()) {
			t.Errorf("%q reads as %+v", got, marks)
		}
	}
	if owner, long := DefaultOwner("uid"), OwnerOf("a long owner, with spaces"); owner != "k-2gqbjd6qwe" || long != "+xquxqpto4qtvxkj" || OwnerOf(string(long)) != long {
		t.Errorf("owners: %q, %q", owner, long)
	}
}

func TestEveryNameGetsAValidMarkInsideItsZone(t *testing.T) {
	label := strings.Repeat("a", record.MaxLabel)
	longest := record.Name(strings.Repeat(label+".", 3) + label[:49] + ".example.com")
	format, places := TXT{Zone: "example.com"}, map[record.Name]bool{}
	for _, name := range []record.Name{"example.com", "*.example.com", "wildcard.example.com", record.Name(label + ".example.com"), longest} {
		h := holdingOf(name, false, "")
		entries, _ := format.Write(homeID, h, nil)
		place := entries[0].Name
		if _, err := record.ParseName(string(place)); err != nil || place.Parent() != "example.com" || places[place] || !Reserved(place) {
			t.Errorf("%s is marked at %s: %v", name, place, err)
		}
		if places[place] = true; !slices.Equal(format.Subjects(setsOf(h, entries)[1]), []record.Name{name}) {
			t.Errorf("the mark of %s does not lead back to it", name)
		}
	}
}

func TestCommentMarkTakesAtMostHalfAndNeverCutsTheUsersText(t *testing.T) {
	for kind := range kindCodes {
		h := holdingOf("example.com", true, "")
		h.Shares[0].By.Kind = kind
		if (Comment{Limit: 100}).Write(NewIdentity(strings.Repeat("o", 16), "uid"), h, nil); len(h.Set.Records[0].Comment) > 50 {
			t.Errorf("%q is over 50 bytes", h.Set.Records[0].Comment)
		}
	}
	text := strings.Repeat("x", 90)
	h := holdingOf("example.com", false, text)
	if _, ok := (Comment{Limit: 100}).Write(homeID, h, nil); ok || h.Set.Records[0].Comment != text {
		t.Errorf("the comment became %q", h.Set.Records[0].Comment)
	}
}

func TestMarkOfALaterVersionBelongsToSomeoneElse(t *testing.T) {
	format, h := TXT{Zone: "example.com"}, holdingOf("example.com", false, "[sp2:home:new:fields]")
	sets := setsOf(h, []Entry{{Name: format.Places("example.com")[0], Value: "signpost=2 owner=home"}})
	for _, marks := range [][]Mark{format.Read("example.com", sets), Comment{}.Read("example.com", sets)} {
		if len(marks) == 0 || slices.ContainsFunc(marks, func(m Mark) bool { return m.Owner != unreadable }) {
			t.Errorf("marks: %+v", marks)
		}
	}
}

// Whatever reads as a mark must be refused to tenants, who could otherwise forge one.
func FuzzNativeMarks(f *testing.F) {
	f.Add("signpost=1 owner=home name=a.example.com type=A by=svc:aaaaaaaa:bbbbb values=x,y")
	f.Add("note [sp1:home:abcd:svc:aaaaaaaa:bbbbb:s] more")
	f.Add("service/shop/web")
	f.Fuzz(func(t *testing.T, text string) {
		const name = "a.example.com"
		format := TXT{Zone: "example.com"}
		sets := setsOf(holdingOf(name, false, text), []Entry{{Name: format.Places(name)[0], Value: record.Value(text)}, {Name: name, Value: record.Value(text)}})
		for _, reader := range []Reader{format, Comment{}, DynamicDNS{}} {
			if marks := reader.Read(name, sets); len(marks) > 0 && !Resembles(text) {
				t.Errorf("%T reads %q as %+v, and a tenant may write it", reader, text, marks)
			}
		}
		if !Resembles(text) && UserText(text) != text {
			t.Errorf("%q is changed to %q", text, UserText(text))
		}
	})
}
