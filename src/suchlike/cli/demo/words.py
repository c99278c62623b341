"""The words that the made-up store is made of."""

from typing import NamedTuple


class Niche(NamedTuple):
    """Apps that do the same job."""

    category: str
    purpose: str
    names: list[str]
    features: list[str]
    typical_mb: int


# category | purpose | what such apps are called | what they offer | size in MB
_NICHES = """
Fitness | Track every run | Run, Pace, Marathon Coach | GPS maps, race plans, audio cues, shoe mileage | 60
Fitness | Get stronger at the gym | Lift, Gym Log, Workouts | rest timers, video guides, plate maths, personal records | 80
Fitness | Wind down and sleep well | Sleep, Meditation, Breathe | rain sounds, a smart alarm, guided sessions, bedtime stories | 110
Food | Cook something good tonight | Recipes, Cookbook, Kitchen | step-by-step videos, vegan menus, pantry search, oven timers | 70
Food | Plan a week of meals | Meal Planner, Groceries, Shopping List | shared lists, aisle sorting, batch cooking, price history | 30
Food | Know what you eat | Calories, Food Diary, Macros | barcode scanning, protein goals, water reminders, weight charts | 55
Puzzles | Solve a number puzzle a day | Sudoku, Kakuro, Number Grid | pencil marks, gentle hints, expert boards, daily streaks | 25
Puzzles | Play with words | Crossword, Word Hunt, Anagrams | themed packs, cryptic clues, timed rounds, games with friends | 40
Puzzles | Improve at chess | Chess, Checkmate, Chess Tactics | opening drills, game analysis, blitz matches, endgame lessons | 65
Games | Race to the finish | Racing, Drift, Rally | car tuning, online leagues, night circuits, controller support | 900
Games | Build an empire | Kingdoms, Conquest, Tower Defence | alliances, a long campaign, a map editor, siege battles | 600
Games | Grow a place of your own | Farm, Village, Island Life | seasonal crops, fishing, home decorating, trading | 350
Finance | See where your money goes | Budget, Expenses, Wallet | bank sync, bill reminders, savings goals, receipt scanning | 35
Finance | Follow your investments | Stocks, Portfolio, Markets | price alerts, live charts, dividend tracking, company news | 50
Finance | Run a small business | Invoices, Bookkeeping, Timesheets | tax reports, quotes, mileage logs, card payments | 45
Productivity | Keep every thought | Notes, Notebook, Journal | handwriting, backlinks, voice memos, encrypted sync | 50
Productivity | Get things done | Tasks, To-Do, Planner | recurring reminders, boards, a focus timer, calendar view | 30
Productivity | Go paperless | Scanner, PDF, Documents | text recognition, signatures, page merging, cloud backup | 75
Photo | Make photos look their best | Photo Editor, Filters, Retouch | RAW editing, film presets, object removal, collages | 140
Photo | Cut a video in minutes | Video Editor, Clips, Movie Maker | auto captions, slow motion, a music library, 4K export | 220
Photo | Draw and paint anywhere | Sketch, Paint, Canvas | layers, pressure brushes, time-lapse replay, colour palettes | 180
Travel | Book your next trip | Flights, Hotels, Trips | fare alerts, itineraries, seat maps, last-minute deals | 85
Travel | Find your way outdoors | Trails, Hiking Maps, Topo | offline maps, elevation profiles, campsites, storm warnings | 130
Travel | Learn a language | Spanish, Japanese, Phrasebook | flash cards, speech practice, grammar tips, short stories | 120
"""  # noqa: E501

NICHES = [
    Niche(category, purpose, names.split(", "), features.split(", "), int(size))
    for category, purpose, names, features, size in (
        line.split(" | ") for line in _NICHES.strip().splitlines()
    )
]

# The day of the year around which each category sells best.
SEASONS = {"Fitness": 20, "Finance": 90, "Photo": 150, "Travel": 195, "Productivity": 250}
SEASONS |= {"Puzzles": 300, "Food": 330, "Games": 355}
WITH_ADD_ONS = "Food", "Games", "Photo", "Productivity", "Travel"

BRANDS = (
    *("Acorn", "Amber", "Bolt", "Bright", "Cedar", "Clever", "Comet", "Daily", "Ember", "Fable"),
    *("Happy", "Indigo", "Juniper", "Kite", "Lumen", "Maple", "Mighty", "Nimbus", "Nova", "Otter"),
    *("Pebble", "Pocket", "Quill", "Robin", "Simple", "Sunny", "Tiny", "Velvet", "Willow", "Zen"),
)
DEVELOPER_ENDINGS = ("Labs", "Studio", "Software", "Works", "Apps")
CLOSING_LINES = (
    "No ads, ever.",
    "Free to start.",
    "Works without an account.",
    "Syncs between phone and tablet.",
    "Now with a dark theme.",
)
