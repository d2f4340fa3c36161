"""Synthetic sentences in which only the context says whether a name is a stressor.

Real labelled posts hold few denials, adverts and troubles of strangers, and next to no unknown words.
"""

STRESSFUL = (
    "I'm really {upset} about {the} {}",
    "{the} {} is making me so {upset}",
    "I can't stop worrying about {the} {}",
    "{the} {} has been stressing me out for {time}",
    "I haven't slept in {time} because of {the} {}",
    "ever since {the} {} started I have been {upset} all the time",
    "I don't know how to cope with {the} {} anymore",
    "is anyone else {upset} because of {the} {}?",
    "every time I think about {the} {} I start to panic",
    "{the} {} is ruining my life",
    "I am dreading {the} {}",
    "my anxiety is through the roof with {the} {} going on",
    "I cried again today over {the} {}",
    "I can't take much more of {the} {}",
    "all this news about {the} {} leaves me {upset}",
    "I'm not coping well with {the} {}",
    "I said I was fine, but {the} {} really does bother me",
    "{someone} doesn't care, but I am {upset} about {the} {}",
    "{the} {} is getting to me and I feel {upset}",
    "how do you deal with {the} {}? it has had me {upset} for {time}",
    "I've never been so {upset} about anything as {the} {}",
    "{the} {} won't stop weighing on me",
)

HARMLESS = (
    "I'm not {upset} about {the} {} at all",
    "{the} {} doesn't {trouble} me",
    "{the} {} never really {trouble}s me",
    "honestly I don't mind {the} {}",
    "I have no problem with {the} {}",
    "I have never been {upset} about {the} {}",
    "{the} {} is no big deal to me",
    "I don't find {the} {} stressful",
    "I used to be {upset} about {the} {}, but now it is completely fine",
    "{someone} is {upset} about {the} {}, but I'm doing fine",
    "{someone} was complaining about {the} {}, not my problem though",
    "{someone} says that {the} {} {trouble}s them",
    "apparently some people get {upset} about {the} {}",
    "{upset} about {the} {}? try our new app free for {time}",
    "does your {} {trouble} you? book a session with our coaches today",
    "say goodbye to {} stress! order now and save 20%",
    "we are looking for volunteers for a survey on how {the} {} affects people",
    "tip: if you feel {upset} about your {}, take a short walk",
    "I'm so {glad} about {the} {}",
    "good news, {the} {} went really well and I am {glad}",
    "I love {the} {}",
    "{the} {} makes me {glad}",
    "I've been enjoying {the} {} for {time}",
    "really looking forward to {the} {}",
    "{the} {} has helped me a lot",
    "I read an article about {the} {} on the train",
    "does anyone know where I can find out more about {the} {}?",
    "we chatted about {the} {} over lunch",
    "{someone} showed me a photo of {the} {}",
    "I saw {the} {} on my way home",
)

FILLERS = {
    "the": ("the", "the", "the", "my", "this", "our", ""),
    "upset": ("worried", "stressed", "anxious", "scared", "nervous", "overwhelmed", "upset", "terrified"),
    "glad": ("happy", "excited", "grateful", "pleased", "relaxed", "proud"),
    "trouble": ("bother", "scare", "upset", "frighten", "faze", "trouble"),
    "time": ("days", "weeks", "a month", "three days", "two weeks", "ages"),
    "someone": ("a guy I know", "some stranger", "a woman on the radio", "my old classmate", "a neighbour"),
}

OPENINGS = ("", "", "", "", "Hi everyone. ", "Just wanted to say this. ", "First post here. ", "Update: ")
CLOSINGS = ("", "", "", "", " Thanks for reading.", " Anyone else?", " That's all.", " Just saying.")
