"""The year in AMD's notice, which rocRAND's checks require to be current in a changed file."""

import re
from datetime import date

from ....model.text import Text

_YEARS = re.compile(
    r"Copyright +(?:\(c\) +)?(?P<first>\d{4})(?:-(?P<last>\d{4}))?(?=,? +Advanced +Micro +Devices)",
    re.IGNORECASE,
)


def with_current_year(text: Text) -> Text:
    year = date.today().year

    def extend(notice: re.Match[str]) -> str:
        if int(notice["last"] or notice["first"]) >= year:
            return notice[0]
        return f"{notice.string[notice.start() : notice.end('first')]}-{year}"

    return Text(text.path, _YEARS.sub(extend, text.content))
