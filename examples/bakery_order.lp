\ The bakery of bakery.lp, on a day with two orders that it cannot both fill
Maximize
 profit: 30 bread + 50 cake + 20 rolls
Subject To
 flour: 4 bread + 2 cake + 2 rolls <= 100
 oven: bread + 3 cake + rolls <= 60
 labour: bread + 2 cake + 2 rolls <= 70
 wedding: cake >= 18
 shop: bread >= 10
End
