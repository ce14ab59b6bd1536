# The builtins that are written in jq. Each starts a line, and is compiled on its first use.

def values: select(. != null);
def nulls: select(. == null);
def booleans: select(type == "boolean");
def numbers: select(type == "number");
def strings: select(type == "string");
def arrays: select(type == "array");
def objects: select(type == "object");
def iterables: select(_is_container);
def scalars: select(_is_container | not);
def finites: select(isfinite);
def normals: select(isnormal);

def first: .[0];
def last: .[-1];
def nth($at): .[$at];
def in(container): . as $key | container | has($key);
def inside(whole): . as $part | whole | contains($part);
def index($part): indices($part)[0];
def rindex($part): indices($part)[-1];
def add(items): reduce items as $item (null; . + $item);
def map_values(change): .[] |= change;
def with_entries(change): to_entries | map(change) | from_entries;
def del(parts): delpaths([path(parts)]);
def pick(parts): . as $whole | reduce path(parts) as $at (null; setpath($at; $whole | getpath($at)));
def paths: path(.[]? | ..);
def paths(wanted): path(.. | select(wanted)) | select(. != []);
def walk(change): (if type == "array" then map(walk(change)) elif type == "object" then .[] |= walk(change) end) | change;
def transpose: . as $rows | [range(map(length) | max // 0) as $at | [$rows[][$at]]];
def combinations: if length > 0 then .[0][] as $head | .[1:] | combinations | [$head] + . else [] end;
def combinations(count): [range(count) as $_ | .] | combinations;

def sort_by(key): _sort_by(map([key]));
def group_by(key): _group_by(map([key]));
def unique_by(key): _group_by(map([key])) | map(.[0]);
def min_by(key): _min_by(map([key]));
def max_by(key): _max_by(map([key]));

def isempty(items): first((items | false), true);
def any(items; test): first((items | select(test) | true), false);
def all(items; test): first((items | if test then empty else false end), true);
def any(test): any(.[]; test);
def all(test): all(.[]; test);
def any: any(.[]; .);
def all: all(.[]; .);
def IN(choices): any(choices == .; .);
def IN(items; choices): any(items == choices; .);
def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def JOIN($index; rows; key): rows | [., $index[key]];
def JOIN($index; rows; key; merge): JOIN($index; rows; key) | merge;
def JOIN($index; key): [JOIN($index; .[]; key)];

def limit($count; items):
  if $count < 0 then error("limit doesn't support negative count")
  elif $count == 0 then empty
  else label $enough | foreach items as $item (0; . + 1; $item, (select(. >= $count) | break $enough))
  end;
def skip($count; items):
  if $count < 0 then error("skip doesn't support negative count")
  else foreach items as $item (0; . + 1; select(. > $count) | $item)
  end;
def nth($at; items): if $at < 0 then error("nth doesn't support negative indices") else first(skip($at; items)) end;
def last(items): (reduce items as $item ([]; [$item]) | .[]) as $last | $last;
def recurse(next): ., (next | recurse(next));
def recurse(next; test): ., (next | if test then recurse(next; test) else empty end);
def repeat(item): item, repeat(item);
def while(test; next): if test then ., (next | while(test; next)) else empty end;
def until(test; next): if test then . else next | until(test; next) end;

def tostream:
  def events($at):
    if _is_container and length > 0 then
      (keys_unsorted[] as $key | .[$key] | events($at + [$key])), [$at + keys_unsorted[-1:]]
    else [$at, .] end;
  events([]);
def fromstream(events):
  foreach events as $event ([null, false];
    (if .[1] then [null, false] end)
    | ($event[0] | length) as $depth
    | if ($event | length) == 2 then setpath([0] + $event[0]; $event[1]) | .[1] = ($depth == 0)
      else .[1] = ($depth == 1) end;
    select(.[1])[0]);
def truncate_stream(events): . as $depth | null | events | select(.[0] | length > $depth) | .[0] |= .[$depth:];

def match(regex; flags): _match(regex; flags)[];
def match($regex): _match($regex)[];
def capture(regex; flags): match(regex; flags) | _named;
def capture($regex): match($regex) | _named;
def scan($regex; $flags): match($regex; "g" + $flags) | if .captures == [] then .string else .captures | map(.string) end;
def scan($regex): scan($regex; null);
def splits($regex; flags): split($regex; flags)[];
def splits($regex): splits($regex; null);
def sub($regex; text; $flags): _cut($regex; $flags) as [$gaps, $found] | _weave($gaps; $found | map([text]))[];
def sub($regex; text): sub($regex; text; "");
def gsub($regex; text; flags): sub($regex; text; flags + "g");
def gsub($regex; text): sub($regex; text; "g");
def trimstr($part): ltrimstr($part) | rtrimstr($part);

def todateiso8601: strftime("%Y-%m-%dT%H:%M:%SZ");
def fromdateiso8601: strptime("%Y-%m-%dT%H:%M:%SZ") | mktime;
def todate: todateiso8601;
def fromdate: fromdateiso8601;
def debug(messages): (messages | debug | empty), .;
def halt_error: halt_error(5);
