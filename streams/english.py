"""What the phrase watcher knows of English: words that name nothing, and ways of giving a cause of stress."""

import re

_GRAMMAR = """
the and but for nor yet not are was were been being have has had having does did doing done will would shall
should can cannot could may might must ought you your yours yourself yourselves she her hers herself him his
himself its itself our ours ourselves they them their theirs themselves mine myself this that these those
who whom whose which what whatever when whenever where why how there here than then though although because
cause cuz since unless until till while whether about above across after again against along amid among
around before behind below between beyond despite down due during from into near off onto out over past
through throughout toward towards under upon with within without all any both each either every few less
least many more most much neither none other others another several some such own same enough anybody anyone
anything anymore anyway everybody everyone everything nobody nothing somebody someone something somehow
sometimes one two three four five first last next ive youre hes shes theyre dont doesnt didnt cant couldnt
wont wouldnt shouldnt isnt arent wasnt werent havent hasnt thats whats theres let gonna wanna gotta kinda
sorta
"""
_FILLER = """
just really very too quite pretty super extremely totally completely absolutely literally honestly seriously
actually basically especially constantly currently already also always almost even ever never now only often
still maybe probably lately recently today tonight tomorrow yesterday day days week weeks month months year
years ago soon back away right well like lot lots bit whole entire thing things stuff situation way new
recent current latest upcoming ongoing big huge bad worse worst good stupid damn fucking fuckin fuck shit
get gets getting got gotten make makes making made going goes went keep keeps keeping kept know think
thinking thought want need say said see come comes coming came start started starting yes yeah okay please
thanks lol lmao idk tbh omg ugh etc edit tldr else life
"""
# The feeling is never its own cause.
_FEELINGS = """
feel feels feeling feelings felt stress stressed stresses stressing stressful anxiety anxious depression
depressed depressing panic panicking panicked worry worried worries worrying scared scares scaring scary
afraid fear fears terrified terrifying nervous overwhelmed overwhelming freaking freaked upset sad cry
crying dread dreading exhausted exhausting frustrated miserable hopeless worthless suicidal struggling hate
"""
STOP_WORDS = frozenset(f"{_GRAMMAR} {_FILLER} {_FEELINGS}".split())

_DISTRESS = (
    r"stress(?:ed|ing)?|anxious|anxiety|worr(?:y|ied|ying|ies)|scared|afraid|terrified|frightened"
    r"|fear(?:ful|s)?|nervous|panic(?:king|ked)?|freak(?:ing|ed)?|overwhelmed|depressed|upset|paranoid"
    r"|devastated|crying|exhausted|frustrated|miserable|concerned|struggling|suffering|spiral+ing|pressure"
    r"|losing (?:sleep|my mind)|can'?t (?:sleep|cope|deal)|sick and tired|fed up|burn(?:t|ed)"
)
BEFORE_CAUSE = re.compile(
    rf"\b(?:(?:{_DISTRESS})(?: out| sick| attacks?)?"
    r" (?:about|over|of|by|from|with|because of|due to|thanks to|regarding)"
    r"|dread(?:ing)?|can'?t (?:stand|handle|take|afford)|what if (?:i|we) (?:have|get|got|catch|lose))\b"
)
_ME = r"(?:me|us)"
AFTER_CAUSE = re.compile(
    rf"\b(?:(?:stress|scar|worr|terrif|freak|overwhelm|kill|crush|drain|exhaust|destroy|break|eat|wear|haunt)"
    rf"(?:y?ing|i?es|s) {_ME}"
    rf"|(?:making|makes|made|has|have|got|leaves|left|giving|gives|causing) {_ME}(?: feel)?"
    rf"(?: so| really| very)?(?: much)? (?:{_DISTRESS}|sick|cry|nightmares)"
    rf"|(?:keeping|keeps) {_ME} (?:up|awake)|driving {_ME} (?:crazy|insane|nuts|mad)"
    rf"|(?:dragging|getting) {_ME} down|weigh(?:ing|s)(?: heavily)? on (?:{_ME}|my)"
    rf"|getting to {_ME}|taking (?:a|its) toll"
    r"|(?:ruin(?:ing|ed|s)|wreck(?:ing|ed)|destroy(?:ing|ed)|trigger(?:ing|ed|s)) my"
    r"|(?:is|are|been) (?:so |really |very )?(?:stressful|overwhelming|terrifying|exhausting|a nightmare))\b"
)
# Matched against what comes just before a cue. "Can't stop worrying" is no denial.
DENIAL = re.compile(
    r"\b(?:not|never|no|no longer|hardly|nothing to|(?:do|does|did|is|are|was|ai)n'?t)"
    r"(?: (?:really|very|too|that|so|even|at all|be|been|feel|feeling|more))* $"
)
